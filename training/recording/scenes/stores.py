"""Databases and caches, inside and as services outside."""

from shlex import join

from training.recording import content, databases, words
from training.recording.databases import PASSWORD, literal
from training.recording.host import WORK, write
from training.recording.lab import Lab
from training.recording.scene import scene


def _statements(lab: Lab) -> str:
    name, notes = literal(lab.one(words.SEARCHES)), literal(lab.one(words.PARAGRAPHS))
    statements = (
        f"SELECT id, price FROM products WHERE name = {name} OR price < 10 ORDER BY id;",
        f"INSERT INTO products (name, price, notes) VALUES ({name}, 25, {notes});",
        f"BEGIN; UPDATE products SET price = price + 1 WHERE name = {name}; COMMIT;",
        "SELECT count(*), avg(price) FROM products;",
        "SELECT version();",
    )
    return "\n".join(lab.random.sample(statements, lab.random.randint(1, 4)))


@scene("train", "postgresql")
def postgresql(lab: Lab) -> None:
    for host, port in (lab.inside("db1.corp.example"), 5432), (lab.outside("pg-3f9c1a.db.stratabase.cloud"), 25060):
        databases.postgresql(lab, host, port)
        login = f"export PGPASSWORD={PASSWORD} PGUSER=shop PGDATABASE=shop PGPORT={port}"
        for _ in range(12):
            server, mode = lab.random.choice((host.name, host.address)), lab.random.choice(("disable", "require"))
            lab.desk.run(f"{login}; PGSSLMODE={mode} psql -h {server} -v ON_ERROR_STOP=1", _statements(lab))
        lab.desk.run(f"""
            {login} PGHOST={host.name}
            pg_isready
            PGSSLMODE=disable pg_dump
            echo 'SELECT name FROM products WHERE id = 3;' | pgbench -n -c 2 -t 20 -M prepared -f -
        """)


@scene("evaluate", "mariadb-server")
def mariadb(lab: Lab) -> None:
    setup = write(
        "setup.sql",
        f"""
        CREATE DATABASE shop CHARACTER SET utf8mb4;
        CREATE TABLE shop.products (id serial, name text, price integer, notes text);
        GRANT ALL ON shop.* TO shop IDENTIFIED BY '{PASSWORD}';
        """,
    )
    for host, port in (lab.inside("mysql.corp.example"), 3306), (lab.outside("sql212.webspace-nord.de"), 13306):
        credentials = lab.authority.issue(host.name)
        options = f"--no-defaults --user=mysql --datadir={WORK}/mariadb-{port} --innodb-log-file-size=8M"
        host.run(f"mariadb-install-db {options} --skip-test-db")
        server = host.start(
            f"mariadbd {options} --port={port} --socket=/tmp/mariadb-{port} --init-file={setup} --skip-name-resolve "
            f"--ssl-cert={credentials.chain} --ssl-key={credentials.key}"
        )
        server.wait_for_words("ready for connections")
        login = f"-h {host.name} -P {port} -u shop -p{PASSWORD}"
        for encryption in ("--ssl", "--skip-ssl") * 7:
            lab.desk.run(f"mariadb {login} {encryption} shop", _statements(lab))
        lab.desk.run(f"mariadb-admin {login} --skip-ssl status; mariadb-dump {login} --skip-ssl shop")


@scene("train", "redis-server")
def redis(lab: Lab) -> None:
    cloud = lab.outside("redis-17342.c9.cachegrove.com")
    credentials = lab.authority.issue(cloud.name)
    inside = lab.inside("cache.corp.example")
    server = f"redis-server --requirepass {PASSWORD} --save ''"
    tls = f"--tls-port 6380 --tls-cert-file {credentials.chain} --tls-key-file {credentials.key} --tls-auth-clients no"
    inside.serve(server, 6379)
    cloud.serve(f"{server} --port 17342 {tls}", 17342, 6380)
    lab.inside("cache-replica.corp.example").serve(
        f"{server} --replicaof {inside.address} 6379 --masterauth {PASSWORD}", 6379
    )
    for target in (inside.name, inside.address, f"{cloud.name} -p 17342", f"{cloud.name} -p 6380 --tls") * 9:
        key = f"session:{lab.random.randbytes(8).hex()}"
        command = lab.random.choice(
            (
                ["SET", key, lab.one(words.PARAGRAPHS), "EX", "600"],
                ["GET", key],
                ["LPUSH", "searches", lab.one(words.SEARCHES)],
                ["LRANGE", "searches", "0", "-1"],
                ["INFO"],
                ["-r", "4", "-i", "0.05", "PING"],
            )
        )
        lab.desk.run(f"redis-cli -e -a {PASSWORD} -h {target} {join(command)}")


@scene("evaluate", "memcached libmemcached-tools")
def memcached(lab: Lab) -> None:
    host = lab.inside("memcache.corp.example")
    host.serve("memcached -u nobody", 11211)
    for number, document in enumerate(content.make_documents(lab) * 3):
        options = f"--servers={host.name} {'--binary' if number % 3 else ''}"
        lab.desk.run(f"""
            cp "{document}" page-{number}
            memccp {options} page-{number}; memccat {options} page-{number}; memcstat {options}
        """)
