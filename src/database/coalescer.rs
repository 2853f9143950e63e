//! Lets concurrent requests share a statement. There is no timer: a lone request goes at once, and under load each
//! statement takes all that gathered during the last. Two at a time would cost more than they overlap.
//!
//! If more have gathered than one statement takes, the workspaces take turns.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::PgConnection;
use tokio::{
    sync::{mpsc, oneshot},
    task::yield_now,
    time::{Instant, timeout},
};

use super::{Connector, Database, announcer::Announcer, pool::is_alive};
use crate::{
    budget::{Account, FairQueue, Payer},
    model::error::{Error, Result},
};

/// During one statement.
const MOST_ARRIVING: usize = 16_384;
const MOST_SHARING: usize = 128;
/// How often other tasks may run and bring nothing, before a burst counts as over.
const QUIET_YIELDS: usize = 4;
/// Every request is behind this statement, so a connection that has gone silent is given up.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);

/// Gives one answer for each request, in order.
type SharedStatement<Request, Answer> =
    for<'a> fn(&'a mut PgConnection, &'a Announcer, Vec<Request>) -> BoxFuture<'a, Result<Vec<Answer>>>;
type Call<Request, Answer> = (Request, oneshot::Sender<Result<Answer>>);

pub struct Coalescer<Request, Answer> {
    queue: mpsc::Sender<(Payer, Call<Request, Answer>)>,
}

impl<Request: Send + 'static, Answer: Send + 'static> Coalescer<Request, Answer> {
    pub fn new(database: &Database, statement: SharedStatement<Request, Answer>) -> Self {
        let (queue, waiting) = mpsc::channel(MOST_ARRIVING);
        let (connector, announcer) = (database.settings.connector.clone(), database.announcer.clone());
        tokio::spawn(Runner { connector, announcer, statement, idle: None }.run(waiting));
        Self { queue }
    }

    pub async fn write(&self, request: Request) -> Result<Answer> {
        Account::stop_refusing();
        self.read(request).await
    }

    pub async fn read(&self, request: Request) -> Result<Answer> {
        let (caller, answer) = oneshot::channel();
        self.queue.try_send((Payer::current(), (request, caller))).map_err(|_| Error::unavailable())?;
        answer.await.map_err(|_| Error::unavailable())?
    }
}

/// The task that runs one kind of statement.
struct Runner<Request, Answer> {
    connector: Arc<Connector>,
    announcer: Arc<Announcer>,
    statement: SharedStatement<Request, Answer>,
    /// Its own connection. The pool's would cost a round trip on each return, and often be a backend with cold caches.
    idle: Option<IdleConnection>,
}

struct IdleConnection {
    connection: PgConnection,
    opened_at: Instant,
    used_at: Instant,
}

impl<Request, Answer> Runner<Request, Answer> {
    async fn run(mut self, mut arriving: mpsc::Receiver<(Payer, Call<Request, Answer>)>) {
        let announcer = self.announcer.clone();
        let mut waiting = FairQueue::<Call<Request, Answer>>::default();
        let mut is_busy = false;
        loop {
            if waiting.count() == 0 {
                let Some((payer, first)) = arriving.recv().await else { return };
                waiting.push(payer, first);
            }
            gather(&mut waiting, &mut arriving, if is_busy { QUIET_YIELDS } else { 0 }).await;
            let still_wanted = std::iter::from_fn(|| waiting.pop()).filter(|(_, caller)| !caller.is_closed());
            let (requests, callers): (Vec<_>, Vec<_>) = still_wanted.take(MOST_SHARING).unzip();
            is_busy = callers.len() > 1;
            if callers.is_empty() {
                continue;
            }
            let answering = timeout(STATEMENT_TIMEOUT, announcer.health.unless_away(self.answer(requests)));
            match answering.await.unwrap_or_else(|_| Err(Error::unavailable())) {
                Ok(answers) => callers
                    .into_iter()
                    .zip(answers)
                    .for_each(|(caller, answer)| drop(caller.send(Ok(answer)))),
                Err(error) => callers.into_iter().for_each(|caller| drop(caller.send(Err(error.clone())))),
            }
        }
    }

    /// The connection is kept only after a success.
    async fn answer(&mut self, requests: Vec<Request>) -> Result<Vec<Answer>> {
        if let Some(idle) = &mut self.idle
            && (self.announcer.health.is_retired(idle.opened_at.elapsed())
                || !is_alive(&mut idle.connection, idle.used_at.elapsed()).await)
        {
            self.idle = None;
        }
        let (opened_at, mut connection) = match self.idle.take() {
            Some(idle) => (idle.opened_at, idle.connection),
            None => (Instant::now(), self.connector.connect().await?),
        };
        let asked = requests.len();
        let answers = (self.statement)(&mut connection, &self.announcer, requests).await?;
        if answers.len() != asked {
            return Err(Error::internal("a shared statement's rows do not match its requests"));
        }
        self.idle = Some(IdleConnection { connection, opened_at, used_at: Instant::now() });
        Ok(answers)
    }
}

/// Requests come in bursts, whose first would otherwise get a statement to itself. So this lets other tasks run, until
/// they have brought nothing `quiet_yields` times in a row.
async fn gather<T>(
    waiting: &mut FairQueue<T>,
    arriving: &mut mpsc::Receiver<(Payer, T)>,
    quiet_yields: usize,
) {
    let mut quiet = 0;
    loop {
        while let Ok((payer, call)) = arriving.try_recv() {
            waiting.push(payer, call);
            quiet = 0;
        }
        if quiet == quiet_yields || waiting.count() >= MOST_SHARING {
            return;
        }
        yield_now().await;
        quiet += 1;
    }
}
