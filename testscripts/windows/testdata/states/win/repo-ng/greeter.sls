greeter:
  '1.2.3':
    full_name: Greeter
    installer: salt://greeter.msi
    install_flags: /qn /norestart
    uninstall_flags: /qn /norestart
    msiexec: True
