name: salt-go
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The salt-go maintainers
description: Remote execution and configuration management, compatible with Salt, in one static binary
# cloud-init and others install Salt by these names.
provides: [salt-minion, salt-master, salt-ssh, salt-api]
conflicts: [salt, salt-common, salt-minion, salt-master, salt-ssh, salt-api]
contents:
  - {src: root/usr/bin/*, dst: /usr/bin/}
  - {src: root/usr/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: root/usr/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: root/usr/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: root/usr/share/zsh/site-functions/_salt, dst: /usr/share/zsh/vendor-completions/_salt, packager: deb}
  - {src: root/usr/share/zsh/site-functions/_salt, dst: /usr/share/zsh/site-functions/_salt, packager: rpm}
  - {src: root/usr/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: NOTICES, dst: /usr/share/doc/salt-go/NOTICES}
  - {src: root/etc/salt/master, dst: /etc/salt/master, type: config|noreplace}
  - {src: root/etc/salt/minion, dst: /etc/salt/minion, type: config|noreplace}
  - {dst: /etc/salt/master.d, type: dir}
  - {dst: /etc/salt/minion.d, type: dir}
  - {dst: /etc/salt/pki/minion, type: dir, file_info: {mode: 0700}}
scripts:
  postinstall: postinstall
