#compdef salt salt-call salt-cp salt-key salt-run
# Each tool lists its own candidates when SALT_COMPLETE is set.
local -a candidates
candidates=(${(f)"$(SALT_COMPLETE=1 "${(@Q)words[1,CURRENT]}" 2>/dev/null)"})
compadd -a candidates || _files
