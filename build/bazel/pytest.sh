#!/usr/bin/env bash
# Usage: pytest.sh PYTEST_ARGS...
#
# Unpacks the wheels, so that JAX finds the entry point as for a user, then runs pytest.
set -euo pipefail

# Hypothesis draws constants from any source outside site-packages, and would change with ours.
site=$TEST_TMPDIR/site-packages
for directory in $JL_TEST_WHEELS; do
  "$JL_TEST_PYTHON" -m zipfile --extract "$directory"/*.whl "$site"
done

capture=fd
if [[ -n ${JL_TEST_PRELOAD:-} ]]; then
  export LD_PRELOAD=$JL_TEST_PRELOAD
  capture=sys  # ASan ends the process, and a report that pytest had captured would be lost.
fi

export PYTHONPATH=$site:$PWD/tests/support
"$JL_TEST_PYTHON" -m pytest --quiet -p no:cacheprovider --disable-plugin-autoload \
  --basetemp="$TEST_TMPDIR/pytest" --capture=$capture --junitxml="$XML_OUTPUT_FILE" \
  ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "$@"

if [[ -n ${JL_FORBID_SKIPS:-} ]] && grep -q '<skipped' "$XML_OUTPUT_FILE"; then
  echo "A test was skipped, and so proves nothing."
  exit 1
fi
