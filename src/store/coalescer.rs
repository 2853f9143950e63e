//! Lets concurrent requests share a statement. There is no timer: a request goes at once if a lane is free,
//! and otherwise with all that gathered while the lanes were busy.

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::model::error::{Error, Result};

/// While one statement waits for its commit, the next can run.
const LANES: usize = 2;
const MOST_WAITING: usize = 16_384;
const MOST_SHARING: usize = 128;

pub(super) struct Coalescer<Request, Answer> {
    queue: mpsc::Sender<(Request, oneshot::Sender<Result<Answer>>)>,
}

impl<Request: Send + 'static, Answer: Send + 'static> Coalescer<Request, Answer> {
    /// `run` gives one answer for each request, in order.
    pub fn new<Run>(run: impl Fn(Vec<Request>) -> Run + Send + 'static) -> Self
    where
        Run: Future<Output = Result<Vec<Answer>>> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::channel::<(Request, oneshot::Sender<Result<Answer>>)>(MOST_WAITING);
        let lanes = Arc::new(Semaphore::new(LANES));
        tokio::spawn(async move {
            let mut gathered = Vec::new();
            while let Ok(lane) = lanes.clone().acquire_owned().await
                && waiting.recv_many(&mut gathered, MOST_SHARING).await > 0
            {
                let (requests, callers): (Vec<_>, Vec<_>) = gathered.drain(..).unzip();
                let running = run(requests);
                tokio::spawn(async move {
                    let mut answers = running.await.map(Vec::into_iter);
                    for caller in callers {
                        let answer = answers.as_mut().map_err(|error| error.clone()).and_then(|answers| {
                            answers
                                .next()
                                .ok_or_else(|| Error::internal("a shared statement gave too few rows"))
                        });
                        let _ = caller.send(answer);
                    }
                    drop(lane);
                });
            }
        });
        Self { queue }
    }

    pub async fn call(&self, request: Request) -> Result<Answer> {
        let (caller, answer) = oneshot::channel();
        self.queue.try_send((request, caller)).map_err(|_| Error::unavailable())?;
        answer.await.map_err(|_| Error::unavailable())?
    }
}
