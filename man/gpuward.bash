# shellcheck shell=bash
# Completion for gpuward's programs, with bash-completion. lib/gpuward/complete knows the words.

_gpuward_command() {
	local start=$1 joined='' i
	# COMP_WORDS is also split at = and :, so the command has another number there.
	for ((i = 0; i < start; i++)); do joined+=${words[i]}; done
	for ((i = 0; ${#joined} > 0; i++)); do joined=${joined:${#COMP_WORDS[i]}}; done
	_command_offset "$i"
}

# Readline replaces only what follows the last =, : or open quote, and quotes nothing itself.
_gpuward_offer() {
	local kept=${cur%"$1"} text=$2
	text=${text#"${kept//[\'\"\\]/}"}
	if [[ $kept != *[\'\"] ]]; then
		printf -v text %q "$text"
		COMPREPLY+=("$text")
	elif [[ $text != *[\'\"\\\$\`!]* ]]; then
		COMPREPLY+=("$text")
	fi
}

_gpuward() {
	# shellcheck disable=SC2034 # _init_completion sets all four
	local cur prev words cword program line lines
	_init_completion -n =: || return
	program=$(type -P gpuward) && program=$(realpath -- "$program") || return
	mapfile -t lines < <("${program%/*}/../lib/gpuward/complete" "${words[@]:0:cword}" "$cur" 2>/dev/null)

	for line in "${lines[@]}"; do
		case $line in
		*$'\t'*) _gpuward_offer "$2" "${line%%$'\t'*}" ;;
		files) compopt -o default ;;
		directories) compopt -o dirnames ;;
		command\ *) _gpuward_command "${line#* }" ;;
		esac
	done
}

complete -F _gpuward gpuward gpuward-daemon gpuward-exporter gpuward-sim gpuward-top
