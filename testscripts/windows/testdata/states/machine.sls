C:\app\app.conf:
  file.managed:
    - makedirs: True
    - contents: [one, "{{ grains.os }}"]
c:/APP/tree:
  file.recurse:
    - source: salt://tree
    - clean: True
C:\app\unpacked:
  archive.extracted:
    - source: salt://bundle.zip
HKLM\SOFTWARE\Example\App:
  reg.present:
    - vname: Port
    - vtype: REG_DWORD
    - vdata: 8080
C:\app\bin:
  win_path.exists
EXAMPLE_HOME:
  environ.setenv:
    - value: C:\app
    - permanent: HKLM
    - update_minion: True
db.example:
  host.present:
    - ip: 192.0.2.7
Spooler:
  service.running:
    - enable: True
greeter:
  pkg.installed
salt://root.pem:
  win_pki.import_cert:
    - store: My
echo made> C:\app\made.txt:
  cmd.run:
    - creates: C:\app\made.txt
