# shellcheck shell=bash
# Sourced by the scripts.

can_be_root() {
	[ "$(id -u)" = 0 ] || { command -v sudo >/dev/null && sudo true; }
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		sudo "$@"
	fi
}

# Shows a command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}
