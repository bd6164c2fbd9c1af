//! Connecting as `psql` does, to a server of this test's own with TLS and passwords.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Finished, Project, postgres_url, psql};

const PASSWORD: &str = "s3cr:t@ /x";
const ENCODED_PASSWORD: &str = "s3cr%3At%40%20%2Fx";
const NOBODY: u32 = 65534;

const ACCESS: &str = "
    local     all  postgres   trust
    local     all  secret     scram-sha-256
    hostssl   all  certified  127.0.0.1/32  cert
    hostssl   all  tls_only   127.0.0.1/32  trust
    hostnossl all  plain_only 127.0.0.1/32  trust
    host      all  secret     127.0.0.1/32  scram-sha-256
    host      all  anyone     127.0.0.1/32  trust";

struct Server {
    project: Project,
    programs: PathBuf,
    port: u16,
}

impl Server {
    fn start() -> Self {
        let programs =
            psql(&postgres_url(), "SELECT setting FROM pg_config WHERE name = 'BINDIR'").ok().stdout;
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { project: Project::new(), programs: programs.trim().into(), port };
        std::fs::set_permissions(server.project.path(""), PermissionsExt::from_mode(0o777)).unwrap();
        server.run("initdb", "-D data -U postgres --no-sync --encoding=UTF8 --locale=C");

        let new_key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        for (name, subject) in [("root", "root"), ("stranger", "root"), ("self", "localhost")] {
            server.run(
                "openssl",
                &format!("req -x509 {new_key} -subj /CN={subject} -keyout {name}.key -out {name}.crt"),
            );
        }
        server.project.write("names.cnf", "subjectAltName = DNS:localhost");
        let signed =
            [("named", "db", "-extfile names.cnf"), ("bare", "localhost", ""), ("client", "certified", "")];
        for (name, subject, extensions) in signed {
            server.run(
                "openssl",
                &format!("req -new {new_key} -subj /CN={subject} -keyout {name}.key -out request"),
            );
            let signer = "-CA root.crt -CAkey root.key -CAcreateserial";
            server.run("openssl", &format!("x509 -req -in request {signer} {extensions} -out {name}.crt"));
        }
        server.project.write("data/pg_hba.conf", ACCESS);
        server.serve(Some("named"));
        let setup = format!(
            "CREATE EXTENSION postgis; CREATE DATABASE bare_database; CREATE USER secret PASSWORD '{PASSWORD}';
             CREATE USER anyone; CREATE USER tls_only; CREATE USER plain_only; CREATE USER certified;
             CREATE VIEW link AS SELECT CASE WHEN ssl THEN 'encrypted' ELSE 'plain' END AS link
               FROM pg_stat_ssl WHERE pid = pg_backend_pid();
             GRANT SELECT ON link TO PUBLIC"
        );
        for statement in setup.split(';') {
            psql(&format!("host={} port={port} user=postgres", server.folder()), statement).ok();
        }
        server.project.write("m.map", "source link = table link\nmapping m from link { project link }");
        server
    }

    fn folder(&self) -> String {
        self.project.path("").to_str().unwrap().trim_end_matches('/').into()
    }

    fn as_owner(&self, program: &str, arguments: &str) -> Finished {
        let own = self.programs.join(program);
        let mut command = self.project.command(if own.exists() { own } else { program.into() });
        if self.project.path("").metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(arguments.split_whitespace()).output().unwrap().into()
    }

    fn run(&self, program: &str, arguments: &str) {
        self.as_owner(program, arguments).ok();
    }

    /// Starts or restarts the server with this certificate, or without TLS.
    fn serve(&self, certificate: Option<&str>) {
        let (port, folder) = (self.port, self.folder());
        let tls = certificate.map(|name| {
            format!("ssl=on\nssl_cert_file='../{name}.crt'\nssl_key_file='../{name}.key'\nssl_ca_file='../root.crt'")
        });
        let settings = format!(
            "port={port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories='{folder}'\nfsync=off\n{}",
            tls.unwrap_or_default()
        );
        self.project.write("data/postgresql.conf", settings);
        self.as_owner("pg_ctl", "-D data -m fast stop");
        self.run("pg_ctl", "-D data -w -l log start");
    }

    fn mapc(&self, command: &str, db: &str) -> Command {
        let mut mapc = self.project.mapc_command(&[command, "m.map", "--db", db]);
        mapc.env("HOME", self.folder()).env("PGPORT", self.port.to_string()).env("PGDATABASE", "postgres");
        mapc.env("PGHOST", "127.0.0.1").env("XDG_CACHE_HOME", dirs::cache_dir().unwrap());
        mapc
    }

    fn check(&self, db: &str, variables: &[(&str, &str)]) -> Finished {
        let finished: Finished =
            self.mapc("check", db).envs(variables.iter().copied()).output().unwrap().into();
        assert!(!finished.stderr.contains("s3cr"), "{}", finished.stderr);
        finished
    }

    /// Whether the connection was `encrypted` or `plain`.
    fn link(&self, db: &str) -> String {
        let finished: Finished = self.mapc("run", db).output().unwrap().into();
        finished.ok().stdout.lines().last().unwrap().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.as_owner("pg_ctl", "-D data -m immediate stop");
    }
}

#[test]
fn connects_as_psql_does() {
    let server = Server::start();
    passwords(&server);
    ssl_modes(&server);
    safeguards(&server);
    sessions(&server);
    certificates(&server);
}

fn passwords(server: &Server) {
    let (port, folder) = (server.port, server.folder());
    server.check(&format!("postgres://secret:{ENCODED_PASSWORD}@127.0.0.1:{port}/postgres"), &[]).ok();
    server.check(&format!("user=secret password='{PASSWORD}' channel_binding=require"), &[]).ok();
    server.check("postgres://", &[("PGUSER", "secret"), ("PGPASSWORD", PASSWORD)]).ok();
    server.check(&format!("postgres://secret@/postgres?host={folder}"), &[("PGPASSWORD", PASSWORD)]).ok();
    server.check(&format!("host={folder}/none,127.0.0.1 user=anyone"), &[]).ok();

    server.check("user=secret", &[]).exits(2).says("PGPASSWORD");
    server
        .check("postgres://secret:s3cr-wrong@127.0.0.1", &[])
        .exits(2)
        .says("password authentication failed");
    server.check("postgres://secret:s3cr/x@127.0.0.1", &[]).exits(2).says("%2F");
    server.check("user=secret pasword=s3cr", &[]).exits(2).says("did you mean `password`?");
    server.check("user=anyone dbname=bare_database", &[]).exits(2).says("CREATE EXTENSION postgis");

    let passfile = server.project.path(".pgpass");
    server.project.write(".pgpass", format!("# mine\n*:1:*:*:no\n127.0.0.1:{port}:*:secret:s3cr\\:t@ /x\n"));
    std::fs::set_permissions(&passfile, PermissionsExt::from_mode(0o644)).unwrap();
    server.check("user=secret", &[]).exits(2).says("chmod 600");
    std::fs::set_permissions(&passfile, PermissionsExt::from_mode(0o600)).unwrap();
    server.check("user=secret", &[]).ok();
    server.project.write(".pg_service.conf", "[other]\nuser=nobody\n[city]\nuser=secret\n");
    server.check("service=city", &[]).ok();

    let url = format!("postgres://secret:{ENCODED_PASSWORD}@127.0.0.1");
    let script = Finished::from(server.mapc("compile", &url).output().unwrap()).ok().stdout;
    assert!(script.contains("link") && !script.contains("s3cr"));
}

fn ssl_modes(server: &Server) {
    for (mode, link) in
        [("disable", "plain"), ("allow", "plain"), ("prefer", "encrypted"), ("require", "encrypted")]
    {
        assert_eq!(server.link(&format!("user=anyone sslmode={mode}")), link, "{mode}");
    }
    server.check("user=tls_only sslmode=disable", &[]).exits(2).says("pg_hba.conf");
    server.check("user=tls_only sslmode=allow", &[]).ok();
    server.check("user=plain_only sslmode=prefer", &[]).ok();
    server.check("user=plain_only", &[("PGSSLMODE", "require")]).exits(2).says("pg_hba.conf");
    server.check("user=anyone sslmode=verify", &[]).exits(2).says("verify-full");
    server.check("user=anyone sslmode=verify-ca", &[]).exits(2).says("sslrootcert");
    server.check("user=certified sslmode=require", &[]).exits(2).says("certificate");
    server.check("user=certified sslcert=client.crt sslkey=client.key", &[]).ok();
}

/// Each is honoured or refused, whether it comes from the string or from its variable.
fn safeguards(server: &Server) {
    for db in ["postgres://plain_only@?ssl=true", "user=plain_only requiressl=1"] {
        server.check(db, &[]).exits(2).says("pg_hba.conf");
    }
    assert_eq!(server.link("postgres://anyone@?ssl=true"), "encrypted");
    server.check("user=plain_only", &[("PGREQUIRESSL", "1")]).exits(2).says("pg_hba.conf");
    server.check("user=plain_only sslmode=prefer", &[("PGREQUIRESSL", "1")]).ok();

    let scram = ("PGREQUIREAUTH", "scram-sha-256");
    server.check("user=secret channel_binding=require", &[scram, ("PGPASSWORD", PASSWORD)]).ok();
    server.check("user=anyone channel_binding=require", &[scram]).exits(2).says("channel binding");
    let socket = format!("user=postgres host={}", server.folder());
    for (db, variable, words) in [
        ("user=anyone", scram, "require_auth"),
        ("user=secret channel_binding=require", ("PGREQUIREAUTH", "!scram-sha-256"), "require_auth"),
        (&socket, ("PGREQUIREPEER", "postgres"), "requirepeer"),
        ("user=anyone sslrootcert=root.crt", ("PGSSLCRLDIR", "."), "revocation"),
        ("user=anyone", ("PGSSLCERTMODE", "require"), "sslcertmode"),
        (
            "user=certified sslcert=client.crt sslkey=client.key sslmode=require",
            ("PGSSLCERTMODE", "disable"),
            "certificate",
        ),
        ("user=anyone", ("PGGSSENCMODE", "Require"), "gssencmode"),
        ("user=anyone", ("PGSSLNEGOTIATION", "direct"), "sslmode=require"),
        ("user=anyone", ("PGSSLMAXPROTOCOLVERSION", "TLSv1.1"), "neither"),
        ("user=anyone", ("PGMINPROTOCOLVERSION", "3.2"), "min_protocol_version"),
    ] {
        server.check(db, &[variable]).exits(2).says(words);
    }
    server.project.write("data/postgresql.auto.conf", "ssl_max_protocol_version='TLSv1.2'");
    server.serve(Some("named"));
    server.check("user=tls_only", &[("PGSSLMINPROTOCOLVERSION", "TLSv1.2")]).ok();
    server.check("user=tls_only", &[("PGSSLMINPROTOCOLVERSION", "TLSv1.3")]).exits(2);
    server.project.write("data/postgresql.auto.conf", "");
}

fn sessions(server: &Server) {
    let read_only = [("PGOPTIONS", "-cdefault_transaction_read_only=on")];
    for (wanted, code) in
        [("primary", 0), ("prefer-standby", 0), ("read-only", 0), ("read-write", 2), ("standby", 2)]
    {
        server.check(&format!("user=anyone target_session_attrs={wanted}"), &read_only).exits(code);
    }
}

#[test]
fn the_search_path_may_be_empty() {
    let project = Project::new();
    project.sql("CREATE TABLE spots AS SELECT 'SRID=25833;POINT(3 4)'::geometry AS geom");
    let schema = project.schema();
    project.write("m.map", format!("source s = table {schema}.spots\nmapping m from s {{ project x() as x | into table {schema}.out }}"));
    project.mapc(&["run", "m.map", "--db", &format!("{}?options=-csearch_path=", postgres_url())]).ok();
    assert_eq!(project.sql("TABLE out"), "3");
}

fn certificates(server: &Server) {
    for (certificate, root) in [("named", "root"), ("bare", "root"), ("self", "self")] {
        server.serve(Some(certificate));
        let check = |host: &str, mode: &str, root: &str| {
            server.check(
                &format!("host={host} hostaddr=127.0.0.1 user=anyone sslmode={mode} sslrootcert={root}.crt"),
                &[],
            )
        };
        server.check("user=anyone sslmode=require", &[]).ok();
        check("localhost", "verify-full", root).ok();
        check("127.0.0.1", "verify-ca", root).ok();
        check("127.0.0.1", "verify-full", root).exits(2).says("certificate");
        for mode in ["require", "verify-ca", "verify-full"] {
            check("localhost", mode, "stranger").exits(2).says("certificate");
        }
    }
    server.serve(None);
    server.check("user=anyone", &[]).ok();
    server.check("user=anyone sslmode=require", &[]).exits(2).says("TLS");
}

#[test]
fn a_misplaced_url_is_not_repeated() {
    let url = "postgres://user:s3cr@127.0.0.1/city";
    for arguments in [&["run", "m.map", url][..], &["run", url]] {
        let finished = Project::new().mapc(arguments).exits(2);
        assert!(!finished.stderr.contains("s3cr"), "{}", finished.stderr);
    }
}
