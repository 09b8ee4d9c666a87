"""People at work in real web applications."""

import hashlib
import json

from training.recording import content, databases, words
from training.recording.browsers import CHROMIUM, FIREFOX, LINUX, MAC, WINDOWS, Browser, chromium, firefox
from training.recording.host import WORK, Host, write
from training.recording.lab import Lab
from training.recording.scene import scene
from training.recording.web_servers import apache, nginx

PHP = "apache2 libapache2-mod-php"
PASSWORD = "Plum&Pepper!42"

DJANGO_MODELS = """
from django.contrib import admin
from django.db import models

class Article(models.Model):
    title = models.CharField(max_length=200)
    text = models.TextField()
    attachment = models.FileField(blank=True)

admin.site.register(Article, list_display=["title", "attachment"], search_fields=["title", "text"])
"""

DJANGO_SETTINGS = f"""
INSTALLED_APPS.append("news")
ALLOWED_HOSTS = ["*"]
STATIC_ROOT = "{WORK}/public/static"
MEDIA_ROOT, MEDIA_URL = "{WORK}/public/media", "/media/"
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
"""


def _origins(host: Host) -> list[str]:
    return [f"http://{host.name}", f"http://{host.address}:8080", f"https://{host.name}"]


def _start_dokuwiki(lab: Lab, host: Host) -> None:
    digest = hashlib.sha1(PASSWORD.encode()).hexdigest()
    write("/etc/dokuwiki/users.auth.php", f"editor:{digest}:Editor:editor@corp.example:admin,user\n")
    write("/etc/dokuwiki/acl.auth.php", "* @ALL 1\n* @user 16\n")
    write("/etc/dokuwiki/mime.local.conf", "txt !text/plain\ncsv !text/csv\n")
    write("/etc/dokuwiki/local.php", "<?php $conf['useacl'] = 1; $conf['updatecheck'] = 0;\n")
    apache(host, "DocumentRoot /usr/share/dokuwiki", lab.authority.issue(host.name))


def _use_dokuwiki(lab: Lab, browser: Browser, origin: str) -> None:
    browser.visit(f"{origin}/doku.php?do=login")
    browser.submit({"u": "editor", "p": PASSWORD})
    browser.expect(".logout")
    for search in lab.some(words.SEARCHES, 7):
        browser.submit({"q": search})
    for _ in range(3):
        browser.visit(f"{origin}/doku.php?id=team:notes_{lab.random.randrange(4)}&do=edit")
        browser.fill({"wikitext": "\n\n".join(lab.some(words.PARAGRAPHS, 2)), "summary": lab.one(words.SEARCHES)})
        browser.follow("#edbtn__preview")
        browser.follow("#edbtn__save")
        browser.follow(".revs a")
    browser.follow(".recent a")
    browser.visit(f"{origin}/doku.php?do=media&ns=team&tab_files=upload")
    # The page's script puts an uploader of its own in place of the form.
    browser.expect(".qq-upload-button input")
    browser.attach(".qq-upload-button input", lab.random.choice(content.make_documents(lab)))
    browser.evaluate("document.querySelector('.qq-upload-button input').dispatchEvent(new Event('change'))")
    browser.evaluate("document.querySelector('.dw__ow').checked = true")
    browser.click("#mediamanager__upload_button")
    browser.expect(".qq-upload-success")
    browser.download(f"{origin}/doku.php?id=wiki:syntax&do=export_raw")
    browser.visit(f"{origin}/doku.php?id=wiki:syntax")
    browser.follow(".logout a")


@scene("train", f"{CHROMIUM} {PHP} dokuwiki")
def chromium_dokuwiki(lab: Lab) -> None:
    wiki = lab.inside("wiki.corp.example")
    _start_dokuwiki(lab, wiki)
    for origin, system in zip(_origins(wiki), (LINUX, WINDOWS, WINDOWS), strict=True):
        with chromium(lab, system) as browser:
            _use_dokuwiki(lab, browser, origin)


@scene("evaluate", f"{FIREFOX} {PHP} dokuwiki")
def firefox_dokuwiki(lab: Lab) -> None:
    wiki = lab.outside("wiki.makerspace-ried.org")
    _start_dokuwiki(lab, wiki)
    with firefox(lab) as browser:
        for origin in f"http://{wiki.name}", f"http://{wiki.name}:8080":
            _use_dokuwiki(lab, browser, origin)


def _use_django(lab: Lab, browser: Browser, origin: str) -> None:
    browser.visit(f"{origin}/admin/")
    browser.submit({"username": "editor", "password": PASSWORD})
    browser.follow(".model-article a")
    for document in content.make_documents(lab)[:3]:
        browser.follow(".object-tools .addlink")
        browser.attach("[name=attachment]", document)
        browser.submit({"title": lab.one(words.SEARCHES), "text": lab.one(words.PARAGRAPHS)})
        browser.expect(".success")
    browser.download(browser.evaluate("document.querySelector('.field-attachment a').href"))
    browser.follow(".field-title a")
    browser.follow(".deletelink")
    browser.submit({"post": "yes"})
    for search in lab.some(words.SEARCHES, 8):
        browser.submit({"q": search})
    browser.visit(f"{origin}/admin/auth/user/?is_staff__exact=1&o=-1.2")
    browser.follow(".field-username a")
    browser.submit({"last_name": "O'Neill-D'Souza", "email": "editor+news@corp.example"})


@scene("train", f"{CHROMIUM} python3-django gunicorn nginx-light")
def chromium_django(lab: Lab) -> None:
    """Django's admin pages: outside behind nginx, and inside straight from gunicorn."""
    lab.desk.run("django-admin startproject portal .; django-admin startapp news")
    write("news/models.py", DJANGO_MODELS)
    lab.desk.run("cat >> portal/settings.py", DJANGO_SETTINGS)
    lab.desk.run(
        "cat >> portal/urls.py",
        "from django.conf.urls.static import settings, static\n"
        "urlpatterns += static('/static/', document_root=settings.STATIC_ROOT)\n"
        "urlpatterns += static('/media/', document_root=settings.MEDIA_ROOT)\n",
    )
    lab.desk.run(f"""
        export DJANGO_SUPERUSER_PASSWORD='{PASSWORD}'
        for step in 'makemigrations news' migrate 'collectstatic --noinput' \
                'createsuperuser --noinput --username editor --email editor@corp.example'; do
            /usr/bin/python3 manage.py $step
        done
    """)
    inside, outside = lab.inside("staging.corp.example"), lab.outside("cms.westmere-gazette.co.uk")
    inside.serve("gunicorn --threads 4 --bind :8000 --bind unix:/run/portal.socket portal.wsgi", 8000)
    locations = """location / {
        proxy_pass http://unix:/run/portal.socket;
        proxy_set_header Host $http_host;
        proxy_set_header X-Forwarded-Proto $scheme;
        keepalive_requests 3;
    }"""
    nginx(lab, outside, {outside.name: lab.authority.issue(outside.name)}, locations)
    with chromium(lab, WINDOWS, "en-GB,en-US,en") as browser:
        _use_django(lab, browser, f"http://{outside.name}")
        _use_django(lab, browser, f"http://{inside.name}:8000")
    with chromium(lab, MAC, "de-DE,de,en") as browser:
        _use_django(lab, browser, f"https://{outside.name}")


@scene("evaluate", f"{CHROMIUM} {PHP} adminer php-pgsql postgresql")
def chromium_adminer(lab: Lab) -> None:
    """Searching and editing rows. Nobody types SQL, which no sensor could tell from an injection."""
    database, tools = lab.inside("db1.corp.example"), lab.inside("tools.corp.example")
    databases.postgresql(lab, database)
    apache(tools, "DocumentRoot /usr/share/adminer", lab.authority.issue(tools.name))
    with chromium(lab, WINDOWS) as browser:
        for origin in _origins(tools)[:2]:
            browser.visit(f"{origin}/adminer/")
            login = {"driver": "pgsql", "server": database.name, "username": "shop", "db": "shop"}
            browser.submit({f"auth[{key}]": value for key, value in (login | {"password": databases.PASSWORD}).items()})
            browser.follow("a[href$='table=products']")
            for search in lab.some(words.SEARCHES, 5):
                browser.follow("a[href$='select=products']")
                browser.submit({"where[0][val]": search, "where[0][col]": "name", "where[0][op]": "LIKE %%"})
            for paragraph in lab.some(words.PARAGRAPHS, 3):
                browser.follow("a[href$='edit=products']")
                browser.submit(
                    {"fields[name]": lab.one(words.SEARCHES), "fields[price]": "12", "fields[notes]": paragraph}
                )
                browser.expect(".message")
            browser.follow("#logout")


@scene("evaluate", f"{CHROMIUM} apache2 cgit git {content.PACKAGES}")
def chromium_cgit(lab: Lab) -> None:
    host = lab.outside("git.tuxfield.nl")
    content.make_repository(lab, WORK / "packager.git")
    write(
        "/etc/cgitrc",
        f"""
        css=/cgit-css/cgit.css
        logo=/cgit-css/cgit.png
        snapshots=tar.gz zip
        repo.url=packager
        repo.path={WORK}/packager.git
        """,
    )
    host.run("chown -R www-data packager.git")
    apache(host, "Include conf-available/cgit.conf", lab.authority.issue(host.name))
    with chromium(lab, LINUX, "nl,en") as browser:
        for origin in f"http://{host.name}", f"http://{host.name}:8080", f"https://{host.name}":
            browser.visit(f"{origin}/cgit/packager/")
            for _ in range(8):
                browser.follow(lab.random.choice(browser.links(".tabs a, .list a[href*='/commit/']")))
            for search in lab.some(words.SEARCHES, 4):
                browser.submit({"q": search})
            browser.download(f"{origin}/cgit/packager/snapshot/packager-1.0.tar.gz")


@scene("train", f"{CHROMIUM} jupyter-notebook python3-ipykernel")
def chromium_jupyter(lab: Lab) -> None:
    """Running a notebook's cells over a WebSocket, and saving it."""
    cells = ("prices = [4.5, 12, 7.25]\nsum(prices) / len(prices)", "[p for p in prices if p > 5 and p < 10]")
    for host, port in (lab.inside("gpu1.corp.example"), 8888), (lab.outside("lab.riverwatch.org.nz"), 18888):
        token = lab.random.randbytes(24).hex()
        server = host.serve(
            f"jupyter-notebook --allow-root --no-browser --ip 0.0.0.0 --port {port} --NotebookApp.token={token} "
            "--notebook-dir $(mktemp -d)",
            port,
        )
        with chromium(lab, MAC) as browser:
            browser.visit(f"http://{host.name}:{port}/tree?token={token}")
            browser.expect("#kernel-python3 a")
            browser.evaluate("window.open = () => window")  # keeps the new notebook in this tab
            browser.follow("#kernel-python3 a")
            browser.expect(".kernel_idle_icon")
            for number, source in enumerate((*cells, f"print({lab.one(words.PARAGRAPHS)!r})")):
                browser.evaluate(f"""{{
                    const cell = Jupyter.notebook.insert_cell_at_bottom("code");
                    cell.element.addClass("step{number}");
                    cell.set_text({json.dumps(source)});
                    cell.execute();
                }}""")
                browser.expect(f".step{number} .output_area")
                browser.click("#save-notbook button")
        server.stop()
