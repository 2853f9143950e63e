//! Makes connections that the SQL can count on: to a host that takes writes, and at the isolation level `read committed`.

use std::{
    io::ErrorKind,
    sync::{
        Arc, Once, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool, Row,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
};

use super::{
    ConnectionString,
    errors::has_state,
    hosts::{Host, Hosts},
};

/// Caps on running jobs are counted after a lock has been taken. A stricter level would count from before it.
const ISOLATION: &str = "read committed";
const CANNOT_SET_ISOLATION: &str = "Jobdock needs the isolation level read committed, and cannot ask for it through \
    this connection pooler. Run `alter role ROLE set default_transaction_isolation = 'read committed'`, and have \
    the pooler reconnect";
/// What to do about the errors that rustls names so.
const CERTIFICATE_ADVICE: [(&str, &str); 3] = [
    (
        "UnsupportedCertVersion",
        "The server's certificate, or the one in sslcert, is of X.509 version 1, which Jobdock cannot use. Make one \
        of version 3, with openssl's `-addext subjectAltName=DNS:HOST -addext basicConstraints=CA:FALSE`",
    ),
    (
        "CaUsedAsEndEntity",
        "The server's certificate is marked as an authority's, so Jobdock cannot check it. Make one with openssl's \
        `-addext basicConstraints=CA:FALSE`",
    ),
    ("UnknownIssuer", "Name the file with the certificate of the server's authority as sslrootcert"),
];
const NOT_IN_PG_HBA: &str = "28000";

pub struct Connector {
    hosts: Hosts,
    /// The host that answered last is tried first.
    last_host: AtomicUsize,
    last_options: Mutex<PgConnectOptions>,
    pool: OnceLock<PgPool>,
    warned_of_plain_text: Once,
}

#[derive(PartialEq)]
enum Fitness {
    Fit,
    ReadOnly,
    OtherIsolation,
}

impl Connector {
    pub fn new(given: &ConnectionString, application_name: &str) -> anyhow::Result<Self> {
        let hosts = Hosts::read(given, application_name)?;
        Ok(Self {
            last_host: AtomicUsize::new(0),
            last_options: hosts.list[0].options.clone().into(),
            pool: OnceLock::new(),
            warned_of_plain_text: Once::new(),
            hosts,
        })
    }

    pub fn warnings(&self) -> &[String] {
        &self.hosts.warnings
    }

    /// How long [`Self::connect`] may spend on silent hosts before it reaches the last.
    pub(super) fn search_time(&self) -> Duration {
        self.hosts.timeout.unwrap_or_default().saturating_mul(self.hosts.list.len() as u32 - 1)
    }

    /// The options with which the last connection was made.
    pub(super) fn last_options(&self) -> PgConnectOptions {
        self.last_options.lock().clone()
    }

    /// A pool connects by itself, and knows one host. This one follows wherever [`Self::connect`] has last been.
    pub(super) fn open_pool(self: &Arc<Self>, options: PgPoolOptions) -> PgPool {
        let connector = self.clone();
        let options = options.after_connect(move |connection, _| {
            let connector = connector.clone();
            Box::pin(async move {
                if connector.fitness_of(connection).await? == Fitness::Fit {
                    return Ok(());
                }
                // The pool tries again after this error, with the options that this finds.
                connector.connect().await?.close().await?;
                Err(refusal("the server has changed"))
            })
        });
        self.pool.get_or_init(|| options.connect_lazy_with(self.last_options())).clone()
    }

    pub(super) async fn connect(&self) -> sqlx::Result<PgConnection> {
        let (hosts, first) = (&self.hosts.list, self.last_host.load(Ordering::Relaxed));
        let mut failures = Vec::new();
        for place in (first..hosts.len()).chain(0..first) {
            let connecting = self.connect_to(&hosts[place]);
            let connected =
                tokio::time::timeout(self.hosts.timeout.unwrap_or(Duration::MAX), connecting).await;
            match connected.unwrap_or_else(|_| Err(refusal("it did not answer within connect_timeout"))) {
                Ok((connection, options)) => {
                    self.last_host.store(place, Ordering::Relaxed);
                    if let Some(pool) = self.pool.get() {
                        pool.set_connect_options(options.clone());
                    }
                    *self.last_options.lock() = options;
                    return Ok(connection);
                }
                Err(error) => failures.push(format!("{}: {}", hosts[place].name, explain(&error))),
            }
        }
        Err(refusal(&failures.join("; ")))
    }

    async fn connect_to(&self, host: &Host) -> sqlx::Result<(PgConnection, PgConnectOptions)> {
        let (mut connection, mut options) = self.open_with_fallback(host).await?;
        let mut fitness = self.fitness_of(&mut connection).await?;
        if fitness == Fitness::OtherIsolation {
            // Not by SET, which behind a pooler would land in some other client's session.
            options = options.options([("default_transaction_isolation", ISOLATION)]);
            connection.close().await?;
            connection = options.connect().await.map_err(|error| match error {
                sqlx::Error::Database(cause) => refusal(&format!("{cause}. {CANNOT_SET_ISOLATION}")),
                error => error,
            })?;
            fitness = self.fitness_of(&mut connection).await?;
        }
        match fitness {
            Fitness::Fit => Ok((connection, options)),
            Fitness::ReadOnly => Err(refusal("it is read-only")),
            Fitness::OtherIsolation => Err(refusal(CANNOT_SET_ISOLATION)),
        }
    }

    async fn open_with_fallback(&self, host: &Host) -> sqlx::Result<(PgConnection, PgConnectOptions)> {
        let first_error = match open(&host.options).await {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        let is_about_tls = is_tls_failure(&first_error) || has_state(&first_error, &[NOT_IN_PG_HBA]);
        let Some(fallback) = host.fallback.as_ref().filter(|_| is_about_tls) else { return Err(first_error) };
        let first_cause = explain(&first_error);
        let opened = open(fallback)
            .await
            .map_err(|error| refusal(&format!("{first_cause}; then {}", explain(&error))))?;
        if matches!(fallback.get_ssl_mode(), PgSslMode::Disable) {
            self.warned_of_plain_text.call_once(|| {
                tracing::warn!(
                    "{} is used without TLS, which sslmode=prefer allows: {first_cause}",
                    host.name
                );
            });
        }
        Ok(opened)
    }

    async fn fitness_of(&self, connection: &mut PgConnection) -> sqlx::Result<Fitness> {
        let settings = "select current_setting('transaction_read_only') as read_only,
            current_setting('transaction_isolation') as isolation";
        let session = sqlx::Executor::fetch_one(connection, settings).await?;
        Ok(if self.hosts.must_write && session.try_get::<&str, _>("read_only")? == "on" {
            Fitness::ReadOnly
        } else if session.try_get::<&str, _>("isolation")? != ISOLATION {
            Fitness::OtherIsolation
        } else {
            Fitness::Fit
        })
    }
}

/// Compiling a statement takes PostgreSQL longer than running almost any of Jobdock's. A pooler may refuse the option
/// that turns it off, and then only the SQL functions do so.
async fn open(options: &PgConnectOptions) -> sqlx::Result<(PgConnection, PgConnectOptions)> {
    let without_jit = options.clone().options([("jit", "off")]);
    match without_jit.connect().await {
        Err(sqlx::Error::Database(_)) => Ok((options.connect().await?, options.clone())),
        opened => Ok((opened?, without_jit)),
    }
}

fn refusal(cause: &str) -> sqlx::Error {
    std::io::Error::other(cause).into()
}

/// rustls reports a failed handshake as invalid data.
fn is_tls_failure(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(cause) => cause.kind() == ErrorKind::InvalidData,
        error => matches!(error, sqlx::Error::Tls(_)),
    }
}

fn explain(error: &sqlx::Error) -> String {
    let cause = match error {
        sqlx::Error::Io(cause) => cause.to_string(),
        sqlx::Error::Database(cause) => cause.message().to_owned(),
        error => error.to_string(),
    };
    match CERTIFICATE_ADVICE.iter().find(|(name, _)| cause.contains(name)) {
        Some((_, advice)) => format!("{cause}. {advice}"),
        None => cause,
    }
}
