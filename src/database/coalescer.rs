//! Lets concurrent requests share a statement. There is no timer: a lone request goes at once, and under load each
//! statement takes all that gathered during the last. Two at a time would cost more than they overlap.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::PgConnection;
use tokio::{
    sync::{mpsc, oneshot},
    task::yield_now,
    time::{Instant, timeout},
};

use super::{Connector, announcer::Announcer, pool::is_alive};
use crate::model::error::{Error, Result};

const MOST_WAITING: usize = 16_384;
const MOST_SHARING: usize = 128;
/// How often other tasks may run and bring nothing, before a burst counts as over.
const QUIET_YIELDS: usize = 4;
/// Every request is behind this statement, so a connection that has gone silent is given up.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);

/// Gives one answer for each request, in order.
pub type SharedStatement<Request, Answer> =
    for<'a> fn(&'a mut PgConnection, &'a Announcer, Vec<Request>) -> BoxFuture<'a, Result<Vec<Answer>>>;
type Call<Request, Answer> = (Request, oneshot::Sender<Result<Answer>>);

pub struct Coalescer<Request, Answer> {
    queue: mpsc::Sender<Call<Request, Answer>>,
}

impl<Request: Send + 'static, Answer: Send + 'static> Coalescer<Request, Answer> {
    pub(super) fn new(
        connector: &Arc<Connector>,
        announcer: &Arc<Announcer>,
        statement: SharedStatement<Request, Answer>,
    ) -> Self {
        let (queue, waiting) = mpsc::channel(MOST_WAITING);
        tokio::spawn(
            Lane { connector: connector.clone(), announcer: announcer.clone(), statement, idle: None }
                .run(waiting),
        );
        Self { queue }
    }

    pub async fn call(&self, request: Request) -> Result<Answer> {
        let (caller, answer) = oneshot::channel();
        self.queue.try_send((request, caller)).map_err(|_| Error::unavailable())?;
        answer.await.map_err(|_| Error::unavailable())?
    }
}

struct Lane<Request, Answer> {
    connector: Arc<Connector>,
    announcer: Arc<Announcer>,
    statement: SharedStatement<Request, Answer>,
    /// Its own connection. The pool's would cost a round trip on each return, and take turns on cold backends.
    idle: Option<(PgConnection, Instant)>,
}

impl<Request, Answer> Lane<Request, Answer> {
    async fn run(mut self, mut waiting: mpsc::Receiver<Call<Request, Answer>>) {
        let announcer = self.announcer.clone();
        let mut calls = Vec::new();
        let mut is_busy = false;
        while waiting.recv_many(&mut calls, MOST_SHARING).await > 0 {
            if is_busy {
                gather_the_rest(&mut waiting, &mut calls).await;
            }
            is_busy = calls.len() > 1;
            let (requests, callers): (Vec<_>, Vec<_>) = calls.drain(..).unzip();
            let answering = timeout(STATEMENT_TIMEOUT, announcer.unless_away(self.answer(requests)));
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
        if let Some((connection, since)) = &mut self.idle
            && !is_alive(connection, since.elapsed()).await
        {
            self.idle = None;
        }
        let mut connection = match self.idle.take() {
            Some((connection, _)) => connection,
            None => self.connector.connect().await?,
        };
        let asked = requests.len();
        let answers = (self.statement)(&mut connection, &self.announcer, requests).await?;
        if answers.len() != asked {
            return Err(Error::internal("a shared statement's rows do not match its requests"));
        }
        self.idle = Some((connection, Instant::now()));
        Ok(answers)
    }
}

/// Requests come in bursts, whose first would otherwise get a statement to itself.
async fn gather_the_rest<T>(waiting: &mut mpsc::Receiver<T>, calls: &mut Vec<T>) {
    let mut quiet = 0;
    while quiet < QUIET_YIELDS && calls.len() < MOST_SHARING {
        if let Ok(call) = waiting.try_recv() {
            calls.push(call);
            quiet = 0;
        } else {
            yield_now().await;
            quiet += 1;
        }
    }
}
