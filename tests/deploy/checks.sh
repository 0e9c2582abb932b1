# shellcheck shell=bash disable=SC2034 # the tests use the variables
# What the deployment tests share. They run inside a guest, and print lines for tests/count.
[[ ${LEAKD_GUEST:-} && -e /run/guest/command ]] || {
	echo "$0 changes the machine that it runs on: use tests/run, which starts a guest" >&2
	exit 1
}

# Judges within seconds, not minutes, and allows for probes that cost far more under emulation.
readonly QUICK_SETTINGS='interval = 1s
min-span = 15s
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

# wait_for COMMAND...: polls until it succeeds, for five minutes at most.
wait_for() {
	local deadline=$((SECONDS + ${LEAKD_TEST_SECONDS:-300})) output
	until output=$("$@" 2>&1); do
		((SECONDS < deadline)) || {
			printf 'timed out waiting for %s\n%s\n' "$*" "$output" >&2
			return 1
		}
		sleep 2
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

# finds_the_leak LEAKD SHOP
finds_the_leak() {
	"$1" trace --exact --duration 15s --format json -- "$2" checkout | grep '^{' >/tmp/trace.json
	cat /tmp/trace.json
	jq -e "$CHECKOUT_LEAK" /tmp/trace.json
}
