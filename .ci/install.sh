#!/bin/sh
# Installs salt from a release, with the common flags of Salt's bootstrap script. .ci/release fills in the next two values.
set -eu
origin='@URL@'
checksums='@CHECKSUMS@'

usage() {
	cat <<'END'
Usage: install.sh [options] [stable|onedir|latest]

  -R URL   fetch from this URL or folder (default: the release's own, or beside this script)
  -M       also set up a master
  -N       set up no minion
  -A HOST  the minion's master
  -i ID    the minion's id
  -j JSON  the minion's config; -J for the master's
  -c DIR   take minion, master, grains and their .pem and .pub keys from DIR
  -k DIR   accept the public keys in DIR, each named for its minion
  -F       overwrite config files and keys that exist
  -C       only configure; implies -F
  -X       start nothing
  -H URL   fetch through this proxy
  -D       show each command

These ask for nothing that is not so already: -b -d -f -K -n -P -q -r -s N -x PYTHON
END
}

fail() {
	echo "install.sh: $*" >&2
	exit 1
}

master='' minion=minion address='' id='' minion_json='' master_json='' given='' seeds='' force='' only_configure='' start=yes
while getopts ':hR:MNA:i:j:J:c:k:FCXH:DbdfKnPqrs:x:' flag; do
	case $flag in
	h) usage && exit ;;
	R) origin=$OPTARG ;;
	M) master=master ;;
	N) minion='' ;;
	A) address=$OPTARG ;;
	i) id=$OPTARG ;;
	j) minion_json=$OPTARG ;;
	J) master_json=$OPTARG ;;
	c) given=$OPTARG ;;
	k) seeds=$OPTARG ;;
	F) force=yes ;;
	C) force=yes only_configure=yes ;;
	X) start='' ;;
	H) export http_proxy="$OPTARG" https_proxy="$OPTARG" ;;
	D) set -x ;;
	:) fail "-$OPTARG needs a value" ;;
	\?) fail "-$OPTARG is not supported; -h lists what is" ;;
	esac
done
shift $((OPTIND - 1))
case $* in
'' | stable | onedir | latest | 'stable latest' | 'onedir latest') ;;
*) fail "'$*' is not supported: this script installs its own release, so give no version" ;;
esac
[ "$(id -u)" = 0 ] || fail "run it as root"
for folder in "$given" "$seeds"; do
	[ -z "$folder" ] || [ -d "$folder" ] || fail "$folder is not a folder"
done

program=/usr/bin/salt
install_binary() {
	case $(uname -sm) in
	'Linux x86_64') name=salt-linux-amd64 ;;
	'Linux aarch64') name=salt-linux-arm64 ;;
	*) fail "there is no build for $(uname -sm)" ;;
	esac
	wanted=$(echo "$checksums" | sed -n "s/  $name\$//p")
	[ -n "$wanted" ] || fail "this release has no $name"
	if [ -e $program ] && ! $program --version | grep -q 'Go implementation'; then
		fail "Python Salt is installed here; remove it, or run manage.convert on its master"
	fi
	draft=$(mktemp $program.XXXXXX)
	trap 'rm -f "$draft"' EXIT
	case ${origin:=$(dirname "$0")} in
	*://*) if command -v curl >/dev/null; then curl -fsSL "$origin/$name"; else wget -qO- "$origin/$name"; fi ;;
	*) cat "$origin/$name" ;;
	esac >"$draft" || fail "cannot get $name from $origin; name the release's URL or folder with -R"
	[ "$(sha256sum <"$draft")" = "$wanted  -" ] || fail "$origin/$name has the wrong checksum, so nothing was installed"
	chmod 755 "$draft"
	mv "$draft" $program
}

# put MODE PATH writes its input there, unless there is a file that -F does not let it replace.
put() {
	if [ -e "$2" ] && [ -z "$force" ]; then
		echo "kept $2; -F overwrites it" >&2
	else
		install -D -m "$1" /dev/stdin "$2"
	fi
}

take() { [ -z "$given" ] || [ ! -f "$given/$1" ] || put "$2" "/etc/salt/$3$1" <"$given/$1"; }

configure() {
	install -d -m 700 "/etc/salt/pki/$1"
	if [ -n "$2" ]; then
		[ ! -e "/etc/salt/$1" ] || [ -n "$force" ] || mv "/etc/salt/$1" "/etc/salt/$1.bak"
		printf '%s\n' "$2" | put 644 "/etc/salt/$1"
	else
		take "$1" 644 ''
	fi
	take "$1.pem" 400 "pki/$1/"
	take "$1.pub" 644 "pki/$1/"
}

[ -n "$only_configure" ] || install_binary
if [ -n "$minion" ]; then
	configure minion "$minion_json"
	take grains 644 ''
	[ -z "$id" ] || printf '%s\n' "$id" >/etc/salt/minion_id
	[ -z "$address" ] || printf 'master: %s\n' "$address" | install -D -m 644 /dev/stdin /etc/salt/minion.d/99-master-address.conf
fi
if [ -n "$master" ]; then
	configure master "$master_json"
	for key in ${seeds:+"$seeds"/*}; do
		[ ! -f "$key" ] || put 644 "/etc/salt/pki/master/minions/${key##*/}" <"$key"
	done
fi
$program install ${master:+--master} ${minion:+--minion} >/dev/null

for daemon in $master $minion; do
	if [ -d /run/systemd/system ]; then
		systemctl daemon-reload
		systemctl enable --quiet "salt-$daemon"
		[ -z "$start" ] || systemctl restart "salt-$daemon"
	elif [ -n "$start" ]; then
		echo "systemd is not running, so salt-$daemon was not started; run: salt-$daemon -d"
	fi
done
