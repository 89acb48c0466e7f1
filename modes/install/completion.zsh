#compdef salt salt-call salt-cp salt-key salt-run salt-ssh
# Each tool lists its own candidates when SALT_COMPLETE is set.
local -a candidates open
candidates=(${(f)"$(SALT_COMPLETE=1 "${(@Q)words[1,CURRENT]}" 2>/dev/null)"})
# A value follows a keyword or a grain's name without a space.
open=(${(M)candidates:#*[=:]})
candidates=(${candidates:#*[=:]})
if (( $#open )); then
	compadd -a candidates
	compadd -S '' -a open
else
	compadd -a candidates || _files
fi
