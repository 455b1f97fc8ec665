# shellcheck shell=bash
# Runs jobs on every core, each with a log of its own, and adds up their results.
# The caller sets $out, the directory for what is built.

cores=${PMC_TEST_JOBS:-$(getconf _NPROCESSORS_ONLN)}
logs=${out:?}/logs
rm -rf "$logs"
mkdir -p "$logs"
left_out=()

# usage: job NAME COMMAND...
# Starts the command once a core is free. Exit status 77 means skipped.
job() {
  # macOS has bash 3, which lacks -n.
  while (($(jobs -pr | wc -l) >= cores)); do wait -n 2>/dev/null || sleep 0.1; done
  run_and_record "$@" </dev/null &
}

# For tests that compare with this machine's clocks, whose truth does not hold while a hypervisor
# has stopped the CPU. If such a job fails and that has happened, it runs once more.
clocked_job() { is_clocked=1 job "$@"; }

stolen_milliseconds() { awk '{ print $9 * 10; exit }' /proc/stat 2>/dev/null || echo 0; }

run_and_record() {
  local name=$1 log=$logs/${1//\//.}.log status=0 TIMEFORMAT='%0U %0S' user system
  local start=$SECONDS stolen
  shift
  stolen=$(stolen_milliseconds)
  { time { ("$@") || status=$?; } >"$log" 2>&1; } 2>"$log.time"
  stolen=$(($(stolen_milliseconds) - stolen))
  # A quiet guest loses about a millisecond in each second, in pieces too small to matter.
  if ((${is_clocked:-0} && status != 0 && status != 77 && stolen >= 20 + SECONDS - start)); then
    mv "$log" "$log.disturbed"
    echo "$name failed while a hypervisor stole $stolen ms, and ran again" >>"$logs/repeated"
    is_clocked=0 run_and_record "$name" "$@"
    return
  fi
  read -r user system <"$log.time"
  local passed failed skipped verdict=ok
  read -r passed failed skipped < <(count_tests "$status" <"$log")
  echo "$passed $failed $skipped $name" >>"$logs/results"

  ((passed > 0)) || verdict=skipped
  ((failed == 0)) || verdict=FAILED
  { # in one piece, so that jobs do not interleave
    printf '%-7s %-34s %4d passed %4d skipped %4d s of CPU\n' \
      "$verdict" "$name" "$passed" "$skipped" $((user + system))
    if ((failed > 0)); then
      grep -av '^\[\(skipped\|exercised\)\] ' "$log" | sed 's/^/    /'
      echo "    $name ended with status $status"
    fi
  } >"$log.shown"
  cat "$log.shown"
  rm "$log.time" "$log.shown"
}

# Prints passed, failed and skipped, from the closing lines of doctest, unittest or a driver.
# A job without such a line is one test. A test that leaves early counts as skipped, not passed.
count_tests() {
  awk -v status="$1" '
    /^\[doctest\] test cases:/ { passed += $6; failed += $9; skipped += $12; counted = 1 }
    /^\[skipped\] / { left_early++ }
    /^Ran [0-9]+ tests? in / { passed += $2; counted = 1 }
    /^(OK|FAILED) \(.*\)$/ {
      for (n = split($0, word, /[(=,)] */); n > 1; n--) {
        if (word[n - 1] == "skipped") left_early += word[n]
        if (word[n - 1] ~ /^(failures|errors)$/) { failed += word[n]; passed -= word[n] }
      }
    }
    /^[0-9]+ passed, [0-9]+ failed/ { # sums up what came before it
      passed = $1; failed = $3; skipped = $5; counted = 1
      if (skipped) left_early = 0
    }
    END {
      if (status == 77) { print 0, 0, 1; exit }
      if (!counted && status == 0) passed = 1
      if ((status != 0 || passed + skipped == 0) && failed == 0) failed = 1
      passed -= left_early
      print (passed > 0 ? passed : 0), failed + 0, skipped + left_early
    }'
}

# usage: leave_out NAME REASON
leave_out() { left_out+=("$1: $2"); }

# usage: needs NAME PROGRAM...
# Succeeds if all the programs are there, and otherwise leaves NAME out.
needs() {
  local name=$1 program
  shift
  for program; do
    command -v "$program" >/dev/null || { leave_out "$name" "needs $program"; return 1; }
  done
}

# Says what was left out and what failed, and ends with the totals. Fails if anything did.
summarise() {
  local reason
  for reason in ${left_out[@]+"${left_out[@]}"}; do echo "Left out: $reason"; done
  ((${#left_out[@]} > 0)) || echo "Left out: nothing"
  if ((${#left_out[@]} > 0)) && is_strict; then
    echo "0 1 0 CI leaves nothing out" >>"$logs/results"
  fi
  echo "Logs: $logs"
  touch "$logs/results"
  # Again, since a CI system may keep only the end of the output.
  (cd "$logs" && grep -asH -m8 -A1 -e ' ERROR: ' -e ': failed in .* child: ' -e '^FAIL: ' -e '^ERROR: ' \
    -e '^[A-Za-z]*Error: ' -- *.log *.disturbed | cut -c-300)
  cat "$logs/repeated" 2>/dev/null
  awk '
    { passed += $1; failed += $2; skipped += $3 }
    $2 > 0 { $1 = $2 = $3 = ""; sub(/^ */, ""); print "Failed: " $0 }
    END {
      printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
      exit failed > 0 || passed == 0
    }' "$logs/results"
}
