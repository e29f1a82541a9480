#!/usr/bin/env bash
# Runs the benchmark beside stock and other tools, and writes its rows and the plot of docs/speed.md. Then runs the load
# generator. Wants a quiet machine. Arguments choose among its parts.
set -euo pipefail
cd "$(dirname "$0")/.."
all=(daemons nodes jobs java load)
for part in "$@"; do
  [[ " ${all[*]} " == *" $part "* ]] || { echo "$part is not one of: ${all[*]}" >&2; exit 2; }
done
unset HEDDLE_TEST_BINARY HEDDLE_TEST_HADOOP
(ulimit -n 11000) 2>/dev/null || { echo "The load generator needs a hard limit of 11,000 open files." >&2; exit 1; }
compat-tests/setup.sh
python3 -m pip --version >/dev/null || compat-tests/setup.sh python3-pip
[ -e /usr/share/dictd/gcide.dict.dz ] || compat-tests/setup.sh dict-gcide
run() { cargo run --release -p compat-tests --bin "$@"; }
once() { HEDDLE_TEST_HADOOP=3.5.0 run benchmark -- --write --repetitions 1 "$@"; }

for part in "${@:-${all[@]}}"; do
  case $part in
    daemons) run benchmark -- --write --rows startup,memory,allocation,failover,recovery,rest,spark ;;
    nodes)
      once --rows containers
      # The sides are close here, so one run would not tell them apart.
      run benchmark -- --write --rows shuffle
      ;;
    jobs) once --rows mapreduce --rivals spark,tez,gnu-sort,duckdb ;;
    java) once --rows java ;;
    # Its table has another shape, and is only printed.
    load) run load ;;
  esac
done
