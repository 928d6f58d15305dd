#!/usr/bin/env bash
# Usage: pytest.sh PYTEST_ARGS...
#
# Installs the wheels as a user would, so that JAX finds the entry point, then runs pytest.
set -euo pipefail

wheels=()
for directory in $JL_TEST_WHEELS; do wheels+=("$directory"/*.whl); done

site=$TEST_TMPDIR/site
"$JL_TEST_PYTHON" -m pip --isolated install --quiet --disable-pip-version-check --no-cache-dir \
  --root-user-action=ignore --no-index --no-deps --target "$site" "${wheels[@]}"

capture=fd
if [[ -n ${JL_TEST_PRELOAD:-} ]]; then
  export LD_PRELOAD=$JL_TEST_PRELOAD
  capture=sys  # ASan ends the process, and a report that pytest had captured would be lost.
fi

export PYTHONPATH=$site:$PWD/tests
"$JL_TEST_PYTHON" -m pytest --quiet -p no:cacheprovider --basetemp="$TEST_TMPDIR/pytest" \
  --capture=$capture --junitxml="$XML_OUTPUT_FILE" \
  ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "$@"

if [[ -n ${JL_FORBID_SKIPS:-} ]] && grep -q '<skipped' "$XML_OUTPUT_FILE"; then
  echo "A test was skipped, and so proves nothing."
  exit 1
fi
