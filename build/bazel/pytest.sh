#!/usr/bin/env bash
# Usage: pytest.sh [PYTEST_ARG...]
#
# Unpacks the wheels, so that JAX finds the entry point as for a user, then runs pytest on
# JL_TEST_FILES. pytest.bzl sets the variables that start with JL_, and Bazel the others.
set -euo pipefail

# Hypothesis draws constants from any source outside site-packages, and would change with ours.
site=$TEST_TMPDIR/site-packages
for directory in $JL_TEST_WHEELS; do
  "$JL_TEST_PYTHON" -m zipfile --extract "$directory"/*.whl "$site"
done

# Shards take the files in turn.
if [[ -n ${TEST_SHARD_STATUS_FILE:-} ]]; then
  touch "$TEST_SHARD_STATUS_FILE"
fi
read -ra all_files <<<"$JL_TEST_FILES"
files=()
for ((i = ${TEST_SHARD_INDEX:-0}; i < ${#all_files[@]}; i += ${TEST_TOTAL_SHARDS:-1})); do
  files+=("${all_files[i]}")
done
if ((${#files[@]} == 0)); then
  exit 0
fi

capture=fd
if [[ -n ${JL_TEST_PRELOAD:-} ]]; then
  export LD_PRELOAD=$JL_TEST_PRELOAD
  capture=sys  # ASan ends the process, and a report that pytest had captured would be lost.
fi

export PYTHONPATH=$site:$PWD/tests/support
status=0
"$JL_TEST_PYTHON" -m pytest --quiet -p no:cacheprovider --disable-plugin-autoload \
  --basetemp="$TEST_TMPDIR/pytest" --capture=$capture --junitxml="$XML_OUTPUT_FILE" \
  ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "${files[@]}" "$@" || status=$?

no_test_matches=5
if ((status == no_test_matches)) && [[ -n ${TESTBRIDGE_TEST_ONLY:-} ]]; then
  exit 0
fi

if [[ -n ${JL_FORBID_SKIPS:-} ]] && grep -q '<skipped' "$XML_OUTPUT_FILE"; then
  echo "A test was skipped, and so proves nothing."
  exit 1
fi
exit $status
