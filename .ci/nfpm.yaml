name: salt-go
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The salt-go maintainers
description: Remote execution and configuration management, compatible with Salt, in one static binary
conflicts: [salt, salt-common]
contents:
  - {src: root/usr/bin/*, dst: /usr/bin/}
  - {src: root/usr/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: root/usr/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: root/usr/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: root/usr/share/zsh/site-functions/_salt, dst: /usr/share/zsh/vendor-completions/_salt, packager: deb}
  - {src: root/usr/share/zsh/site-functions/_salt, dst: /usr/share/zsh/site-functions/_salt, packager: rpm}
  - {src: root/etc/salt/master, dst: /etc/salt/master, type: config|noreplace}
  - {src: root/etc/salt/minion, dst: /etc/salt/minion, type: config|noreplace}
scripts:
  postinstall: postinstall
