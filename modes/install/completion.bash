# Completion for Salt's tools. Each tool lists its own candidates when SALT_COMPLETE is set.
_salt_complete() {
	local candidate words
	# The line is split again because bash breaks words at = and : too.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
	[[ ${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')
	COMPREPLY=()
	while IFS= read -r candidate; do
		[[ $candidate == --*=* ]] && candidate=${candidate#*=}
		candidate=$(printf %q "$candidate")
		COMPREPLY+=("${candidate//\\,/,}")
	done < <(SALT_COMPLETE=1 "${words[@]}" 2>/dev/null)
	# A value follows a keyword or a grain's name without a space.
	if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *[=:] ]]; then compopt -o nospace 2>/dev/null; fi
}
complete -o default -F _salt_complete salt salt-call salt-cp salt-key salt-run salt-ssh
