#!/usr/bin/env bash
# Usage: pytest.sh WHEEL_DIRECTORY PYTEST_ARGS...
#
# Installs the wheel as a user would, so that JAX finds its entry point, then runs pytest.
set -euo pipefail

site=$TEST_TMPDIR/site
"$JL_TEST_PYTHON" -m pip --isolated install --quiet --disable-pip-version-check --no-cache-dir \
  --root-user-action=ignore --no-index --no-deps --target "$site" "$1"/*.whl
shift

export PYTHONPATH=$site:$PWD/tests
exec "$JL_TEST_PYTHON" -m pytest --quiet -p no:cacheprovider --basetemp="$TEST_TMPDIR/pytest" \
  --junitxml="$XML_OUTPUT_FILE" ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "$@"
