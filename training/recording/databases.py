"""A PostgreSQL server with some rows, for its own scene and for applications."""

from training.recording import words
from training.recording.host import Host, write
from training.recording.lab import Lab

PASSWORD = "amber-kettle-71"


def literal(text: str) -> str:
    """The text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def postgresql(lab: Lab, host: Host, port: int = 5432) -> None:
    """The database ``shop`` belongs to the user ``shop``, and has the table ``products``."""
    programs = host.run("ls -d /usr/lib/postgresql/*/bin | tail -1").strip()
    as_postgres = "setpriv --reuid postgres --regid postgres --init-groups"
    folder = f"postgresql-{port}"
    credentials = lab.authority.self_signed(host.name)
    host.run(f"""
        {as_postgres} {programs}/initdb --no-sync --auth-local trust {folder}
        echo 'host all all 0.0.0.0/0 scram-sha-256' >> {folder}/pg_hba.conf
        install -o postgres -m 600 {credentials.key} {folder}/server.key
        cp {credentials.chain} {folder}/server.crt
    """)
    server = host.start(f"{as_postgres} {programs}/postgres -D {folder} -h '*' -p {port} -k /tmp -l")
    server.wait_for_words("ready to accept")
    rows = ", ".join(f"({literal(name)}, {lab.random.randrange(200)})" for name in lab.share(words.SEARCHES))
    script = write(
        "shop.sql",
        f"""
        CREATE USER shop PASSWORD '{PASSWORD}';
        CREATE DATABASE shop OWNER shop;
        \\connect shop shop
        CREATE TABLE products (id serial PRIMARY KEY, name text, price integer, notes text);
        INSERT INTO products (name, price) VALUES {rows};
        """,
    )
    host.run(f"psql -h /tmp -p {port} -U postgres -v ON_ERROR_STOP=1 -f {script}")
