"""Fetching packages and source code."""

import json
from pathlib import Path

from training.recording import content
from training.recording.host import WORK, write
from training.recording.lab import Lab
from training.recording.scene import scene
from training.recording.web_servers import apache, nginx, public_nginx

MIRROR = WORK / "mirror"


def _mirrors(lab: Lab, outside: list[str], inside: str) -> str:
    """Serves ``MIRROR`` under all the names, and returns the address of the one inside."""
    locations = f"root {MIRROR}; index index.html index.json;"
    public_nginx(lab, outside, locations)
    host = lab.inside(inside)
    nginx(lab, host, {inside: lab.authority.issue(inside)}, locations)
    return host.address


@scene("train", f"apt-utils nginx-light {content.PACKAGES}")
def apt(lab: Lab) -> None:
    versions = {"libtidewater1": "2.4.1-3+deb12u1", "tidewater-tools": "2.4.1-3", "fieldnotes": "0.9~rc2-1"}
    for name, version in versions.items():
        write(
            f"{name}/DEBIAN/control",
            f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: Builder <build@corp.example>\n"
            "Description: a package to download\n",
        )
        lab.desk.run(f"""
            mkdir -p {MIRROR}/debian/pool/main/{name[0]} {name}/opt
            cp {content.LIBRARY}/*.py {name}/opt
            dpkg-deb -b {name} {MIRROR}/debian/pool/main/{name[0]}
        """)
    lab.desk.run(f"""
        cd {MIRROR}/debian
        lists=dists/bookworm/main/binary-$(dpkg --print-architecture)
        mkdir -p $lists
        apt-ftparchive packages pool > $lists/Packages && gzip -k $lists/Packages
        apt-ftparchive -o APT::FTPArchive::Release::Codename=bookworm release dists/bookworm > Release
        mv Release dists/bookworm
        rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/*
    """)
    plain = ["deb.debian.org", "security.debian.org", "archive.ubuntu.com", "mirror.netzfeld.ch"]
    secure = ["apt.postgresql.org", "packages.microsoft.com", "apt.tessellate-cad.com"]
    address = _mirrors(lab, plain + secure, "apt.corp.example")
    origins = [f"http://{name}" for name in (*plain, "apt.corp.example", f"{address}:8080")]
    for origin in origins + [f"https://{name}" for name in secure]:
        write("/etc/apt/sources.list", f"deb [trusted=yes] {origin}/debian bookworm main\n")
        lab.desk.run(f"""
            apt-get update --error-on=any -o Dir::State::status=/dev/null
            apt-get download -o Dir::State::status=/dev/null {" ".join(versions)} && rm *.deb
            apt-get update --error-on=any -o Dir::State::status=/dev/null
        """)


@scene("train", "python3-pip python3-pip-whl nginx-light")
def pip(lab: Lab) -> None:
    wheel = next(Path("/usr/share/python-wheels").glob("pip-*.whl"))
    lab.desk.run(f"install -D {wheel} {MIRROR}/packages/{wheel.name}")
    write(MIRROR / "simple/pip/index.html", f'<!DOCTYPE html><a href="/packages/{wheel.name}">{wheel.name}</a>')
    address = _mirrors(lab, ["pypi.org", "www.piwheels.org", "wheels.brightmoor-labs.org"], "pypi.corp.example")
    origins = ["https://pypi.org", "https://www.piwheels.org", "https://wheels.brightmoor-labs.org"]
    origins += ["http://wheels.brightmoor-labs.org:8081", "http://pypi.corp.example", f"http://{address}:8080"]
    for origin in origins:
        trust = f"--trusted-host {origin.removeprefix('http://')}" if origin.startswith("http:") else ""
        lab.desk.run(f"/usr/bin/python3 -m pip download --no-cache-dir -d $(mktemp -d) {trust} -i {origin}/simple pip")


@scene("evaluate", f"npm nginx-light {content.PACKAGES}")
def npm(lab: Lab) -> None:
    names = ("tidy-dates", "colour-wheel", "tiny-queue", "slug-it", "deep-pick")
    address = _mirrors(lab, ["registry.npmjs.org", "npm.mxqlabs.xyz"], "npm.corp.example")
    for name in names:
        package = {"name": name, "version": "1.2.0"}
        archive = f"{name}/-/{name}-1.2.0.tgz"
        # npm fetches an archive listed under its default registry from whichever registry is in use.
        versions = {"1.2.0": package | {"dist": {"tarball": f"https://registry.npmjs.org/{archive}"}}}
        listing = {"name": name, "dist-tags": {"latest": "1.2.0"}, "versions": versions}
        write(MIRROR / name / "index.json", json.dumps(listing))
        write("package/package.json", json.dumps(package))
        lab.desk.run(f"mkdir {MIRROR}/{name}/-; tar -czf {MIRROR}/{archive} package")
    for registry in (
        "https://registry.npmjs.org",
        "https://npm.mxqlabs.xyz",
        "http://npm.corp.example",
        f"http://{address}:8081",
    ):
        lab.desk.run(f"""
            cd $(mktemp -d) && echo {{}} > package.json
            npm install --no-audit --cache cache --registry {registry} {" ".join(names)}
        """)


@scene("train", f"git apache2 {content.PACKAGES}")
def git(lab: Lab) -> None:
    """Over HTTP, HTTPS and Git's own protocol. The scene ``ssh`` has Git over SSH."""
    root = WORK / "repositories"
    content.make_repository(lab, root / "tools/packager.git")
    forge = lab.outside("github.com", "git.kernel.org", "code.brightmoor-labs.org")
    inside = lab.inside("git.corp.example")
    forge.run(f"git -C {root}/tools/packager.git config http.receivepack true; chown -R www-data {root}")
    site = f"""
        SetEnv GIT_PROJECT_ROOT {root}
        SetEnv GIT_HTTP_EXPORT_ALL
        ScriptAlias / /usr/lib/git-core/git-http-backend/
        <Location />
            Require all granted
        </Location>
    """
    apache(forge, site, lab.authority.issue("github.com", "git.kernel.org", "code.brightmoor-labs.org"))
    for host in forge, inside:
        daemon = f"git daemon --export-all --enable=receive-pack --base-path={root}"
        host.serve(f"env HOME=/var/www {daemon} --user=www-data", 9418)
    origins = ["https://github.com", "https://git.kernel.org", "git://git.kernel.org", f"git://{inside.name}"]
    origins += [f"{scheme}://code.brightmoor-labs.org" for scheme in ("http", "https", "git")]
    for number, origin in enumerate([*origins, "http://code.brightmoor-labs.org:8080"]):
        lab.desk.run(f"""
            git clone {origin}/tools/packager.git clone{number}
            cd clone{number}
            git ls-remote --tags
            if [[ {origin} != git:* || {origin} = *.example ]]; then
                date +%N >> NEWS; git add NEWS; git commit -m 'Update the news'; git push
            fi
            git pull
        """)
