# shellcheck shell=bash disable=SC2034 # the tests use the variables
# What the deployment tests share. They run inside a guest, and print lines for tests/count.
[[ ${LEAKD_GUEST:-} && -e /run/guest/command ]] || {
	echo "$0 changes the machine that it runs on: use tests/run, which starts a guest" >&2
	exit 1
}

# Judges within seconds, not minutes, and allows for probes that cost far more under emulation.
readonly QUICK_SETTINGS='interval = 2s
min-span = 20s
budget = 50%'

# A jq filter for the findings that blame the leak in tests/targets/shop.c, with its whole stack.
readonly CHECKOUT_LEAK='.findings[] | select(.subject.comm == "checkout" and any(.sites[]?; .role == "leak" and
	([.frames[].function // "?"] | join(" ") | test("print_receipt handle_order keep_beat .*main"))))'

# check FUNCTION: a test, which fails at its first failing command. After a failure, the script's
# own `explain` prints what helps.
check() {
	local log=/tmp/check.log
	SECONDS=0
	(
		set -eEo pipefail
		trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
		"$1"
	) >"$log" 2>&1
	status=$?
	if ((status == 0)); then
		echo "pass ${0##*/} $1 ($SECONDS s)"
		return
	fi
	echo "FAIL ${0##*/} $1 ($SECONDS s)"
	{ tail -n 40 "$log" && explain; } 2>&1 | cut -c1-2000 | sed 's/^/    /'
}

# require FUNCTION: a test that the later ones depend on. Testing the status of `check` itself would
# turn off errexit inside it.
require() {
	check "$1"
	((status == 0)) || exit 0
}

explain() {
	:
}

# wait_for COMMAND...: polls until it succeeds, for a quarter of an hour at most.
wait_for() {
	local deadline=$((SECONDS + ${LEAKD_TEST_SECONDS:-900})) output
	until output=$("$@" 2>&1); do
		((SECONDS < deadline)) || {
			printf 'timed out waiting for %s\n%s\n' "$*" "$output" >&2
			return 1
		}
		sleep 5
	done
}

# `! COMMAND` alone would not stop a test.
refute() {
	! "$@"
}

# Covers the checkout, so that nothing installed can lean on it.
remove_checkout() {
	local checkout=$PWD
	cd / && mount -t tmpfs gone "$checkout"
}

# trace_blames_checkout LEAKD ARGUMENT...: leaves its report in /tmp/trace.json. A slow machine may
# show too little in one trace, so call it through wait_for.
trace_blames_checkout() {
	"$1" trace --exact --duration 20s --format json "${@:2}" | grep '^{' | tee /tmp/trace.json &&
		jq -e "$CHECKOUT_LEAK" /tmp/trace.json
}

# finds_the_leak LEAKD SHOP
finds_the_leak() {
	wait_for trace_blames_checkout "$1" -- "$2" checkout
}

# The frames of the leak in the report on standard input, one a line.
leaking_frames() {
	jq -r "first($CHECKOUT_LEAK"' | .sites[] | select(.role == "leak")) | .frames[] |
		"\(.function) \(.file) \(.line)"'
}

# The daemon's report, from under its restrictions, against a trace
# by the same program with none. The target is stripped, so names take a file from inside its root.
it_names_the_frames_that_a_bare_run_does() {
	wait_for trace_blames_checkout leakd -p "$(pgrep -x checkout)"
	leaking_frames </tmp/trace.json | tee /tmp/bare-frames
	grep -E '^print_receipt .*shop.c [0-9]+$' /tmp/bare-frames
	wait_for report_has "$CHECKOUT_LEAK"
	leaking_frames </tmp/report.json | diff /tmp/bare-frames -
}

# report_has FILTER: leaves the report in /tmp/report.json.
report_has() {
	leakd report --state-dir /var/lib/leakd --format json >/tmp/report.json && cat /tmp/report.json &&
		jq -e "$1" /tmp/report.json
}
