"""Files to serve and send, made from what the machine has."""

from pathlib import Path

from training.recording import words
from training.recording.host import WORK, write
from training.recording.lab import Lab

PACKAGES = "python3-distlib"
"""It holds real Windows programs: the launchers of Python scripts."""
LIBRARY = "/usr/lib/python3/dist-packages/distlib"

DOWNLOADS = {
    "downloads/setup-x64.exe": f"cp {LIBRARY}/t64.exe",
    "releases/v2.4.1/tool-linux-amd64": "cp /usr/bin/env",
    "pub/viewer_3.2_win32.exe": f"cp {LIBRARY}/w32.exe",
    "dist/source-1.8.0.tar.gz": f"tar -C {LIBRARY} version.py util.py -czf",
    "install.sh": "cp /usr/bin/zgrep",
    "files/manual.zip": f"archive {LIBRARY}/index.py",
    "updates/stable/agent-5.0.12.zip": f"archive {LIBRARY}/t32.exe",
    "firmware/gw200-r17.bin": "noise 40000",
    "bin/x86_64/helper": "cp /usr/bin/tty",
    "LICENSE.txt": "cp /usr/share/common-licenses/Apache-2.0",
    "data/2024/services.dat": "cp /etc/services",
    "backup/export.tar": f"tar -C {LIBRARY} wheel.py -cf",
}
"""A path, and the command that makes the file when given its name."""


def make_downloads(lab: Lab) -> Path:
    folder = WORK / "downloads"
    lines = [
        'archive() { /usr/bin/python3 -m zipfile -c "$2" "$1"; }',
        'noise() { openssl rand -out "$2" "$1"; }',
        *(f"mkdir -p {(folder / path).parent}; {command} {folder / path}" for path, command in DOWNLOADS.items()),
    ]
    lab.desk.run("\n".join(lines))
    return folder


def make_documents(lab: Lab) -> list[Path]:
    """Text files of several sizes, in the folder ``documents``."""
    return [
        write(f"documents/{name}", "\n".join(lab.one(words.PARAGRAPHS) for _ in range(lab.random.randint(2, 300))))
        for name in lab.share(words.FILE_NAMES)
    ]


def make_repository(lab: Lab, path: Path) -> None:
    """A bare Git repository with a short history."""
    write("home/.gitconfig", "[user]\nname = Builder\nemail = build@corp.example\n[init]\ndefaultBranch = main\n")
    lab.desk.run(f"""
        git init -q history && cd history
        for file in {LIBRARY}/*.py; do
            cp $file . && git add . && git commit -qm "Add $(basename $file) (it's needed for import & export)"
        done
        git tag v1.0
        git clone -q --bare . {path}
        git -C {path} update-server-info
    """)
