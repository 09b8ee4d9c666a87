PRAGMA application_id = 2053860716;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE days (day INTEGER PRIMARY KEY);
INSERT INTO "days" VALUES(20602);
INSERT INTO "days" VALUES(20603);
INSERT INTO "days" VALUES(20604);
CREATE TABLE notices (time INTEGER, strength REAL);
INSERT INTO "notices" VALUES(1780200000000000,3.0);
CREATE TABLE sent (host TEXT, day INTEGER, bytes INTEGER, PRIMARY KEY (host, day)) WITHOUT ROWID;
CREATE TABLE told (
        finding TEXT, host TEXT, subject TEXT, time INTEGER, strength REAL, is_high INTEGER, PRIMARY KEY (finding, host)
    ) WITHOUT ROWID;
INSERT INTO "told" VALUES('source beacon evil.example 443/tcp','10.1.0.1','evil.example',1780200000000000,3.0,0);
CREATE TABLE uses (
        server TEXT, port TEXT, fingerprint TEXT, verdict INTEGER, host TEXT, is_inside INTEGER,
        first_seen INTEGER, last_day INTEGER, days INTEGER, calendar INTEGER,
        PRIMARY KEY (server, port, fingerprint, verdict, host)
    ) WITHOUT ROWID;
INSERT INTO "uses" VALUES('','','http:72c16385',0,'10.1.0.1',0,1780045204000000,20604,3,7);
INSERT INTO "uses" VALUES('','80/tcp','',0,'10.1.0.1',0,1780045204000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.1','22/tcp','',0,'10.1.9.1',1,1780020004000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.2','22/tcp','',0,'10.1.9.1',1,1780020007000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.3','22/tcp','',0,'10.1.9.1',1,1780020010000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.4','22/tcp','',0,'10.1.9.1',1,1780020013000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.5','22/tcp','',0,'10.1.9.1',1,1780020016000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.6','22/tcp','',0,'10.1.9.1',1,1780020019000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.7','22/tcp','',0,'10.1.9.1',1,1780020022000000,20604,3,7);
INSERT INTO "uses" VALUES('10.1.0.8','22/tcp','',0,'10.1.9.1',1,1780020025000000,20604,3,7);
INSERT INTO "uses" VALUES('google.com','80/tcp','http:72c16385',0,'10.1.0.1',0,1780045204000000,20604,3,7);
CREATE INDEX inside_uses ON uses (host, port) WHERE is_inside;
CREATE INDEX clients ON uses (host) WHERE server = '' AND port = '';
CREATE INDEX latest_told ON told (finding, time);
COMMIT;
