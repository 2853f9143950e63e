//! How many attempts one server makes at once, and to which endpoints.
//!
//! An endpoint that hangs keeps its slots until it times out. So the slots come in three pools, and such endpoints can
//! fill only the last:
//!
//! | pool | is open to |
//! |---|---|
//! | first | an endpoint's only attempt, unless its last one was slow |
//! | prompt | endpoints whose last attempt was prompt |
//! | common | all |

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::queue::prelude::*;

pub const SLOTS_PER_ENDPOINT: usize = 8;
const FIRST_SLOTS: usize = 1_000;
const PROMPT_SLOTS: usize = 500;
const COMMON_SLOTS: usize = 500;
const SLOW_ANSWER: Duration = Duration::from_secs(5);
/// Beyond this many endpoints, the idle ones are forgotten.
const MOST_REMEMBERED: usize = 20_000;

/// How an endpoint's last attempt from this server went, whether or not it delivered.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Unknown,
    Prompt,
    Slow,
}

struct Endpoint {
    slots: Arc<Semaphore>,
    pace: Mutex<Pace>,
}

impl Endpoint {
    fn new() -> Arc<Self> {
        Arc::new(Self { slots: Semaphore::new(SLOTS_PER_ENDPOINT).into(), pace: Pace::Unknown.into() })
    }

    fn attempts(&self) -> usize {
        SLOTS_PER_ENDPOINT - self.slots.available_permits()
    }
}

/// The right to make one attempt.
pub struct Slot {
    endpoint: Arc<Endpoint>,
    _of_endpoint: OwnedSemaphorePermit,
    _of_pool: OwnedSemaphorePermit,
}

impl Slot {
    pub fn note_duration(&self, duration: Duration) {
        *self.endpoint.pace.lock() = if duration < SLOW_ANSWER { Pace::Prompt } else { Pace::Slow };
    }
}

pub struct Slots {
    first: Arc<Semaphore>,
    prompt: Arc<Semaphore>,
    common: Arc<Semaphore>,
    endpoints: HashMap<WebhookId, Arc<Endpoint>>,
}

impl Slots {
    pub fn new() -> Self {
        Self {
            first: Semaphore::new(FIRST_SLOTS).into(),
            prompt: Semaphore::new(PROMPT_SLOTS).into(),
            common: Semaphore::new(COMMON_SLOTS).into(),
            endpoints: HashMap::default(),
        }
    }

    /// Those that are under way.
    pub fn attempts_on(&self, id: WebhookId) -> usize {
        self.endpoints.get(&id).map_or(0, |endpoint| endpoint.attempts())
    }

    /// Those for which [`Self::take`] has nothing now.
    pub fn full_endpoints(&self) -> Vec<WebhookId> {
        let is_full = |endpoint: &Endpoint| {
            endpoint.attempts() == SLOTS_PER_ENDPOINT || self.pool_for(endpoint).is_none()
        };
        self.endpoints.iter().filter(|(_, endpoint)| is_full(endpoint)).map(|(id, _)| *id).collect()
    }

    pub fn take(&mut self, id: WebhookId) -> Option<Slot> {
        if self.endpoints.len() > MOST_REMEMBERED {
            self.endpoints.retain(|_, endpoint| endpoint.attempts() > 0);
        }
        let endpoint = self.endpoints.entry(id).or_insert_with(Endpoint::new).clone();
        let of_pool = self.pool_for(&endpoint)?.clone().try_acquire_owned().ok()?;
        let of_endpoint = endpoint.slots.clone().try_acquire_owned().ok()?;
        Some(Slot { endpoint, _of_endpoint: of_endpoint, _of_pool: of_pool })
    }

    fn pool_for(&self, endpoint: &Endpoint) -> Option<&Arc<Semaphore>> {
        let pace = *endpoint.pace.lock();
        let open_pools = [
            (endpoint.attempts() == 0 && pace != Pace::Slow).then_some(&self.first),
            (pace == Pace::Prompt).then_some(&self.prompt),
            Some(&self.common),
        ];
        open_pools.into_iter().flatten().find(|pool| pool.available_permits() > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(count: usize) -> Vec<WebhookId> {
        (0..count).map(|_| WebhookId(Uuid::new_v4())).collect()
    }

    fn take_all(slots: &mut Slots, endpoints: &[WebhookId]) -> Vec<Slot> {
        endpoints.repeat(SLOTS_PER_ENDPOINT + 1).into_iter().filter_map(|id| slots.take(id)).collect()
    }

    #[test]
    fn any_number_of_endpoints_that_hang_leave_a_prompt_one_all_its_slots() {
        let (mut slots, healthy) = (Slots::new(), endpoints(1));
        slots.take(healthy[0]).unwrap().note_duration(Duration::ZERO);
        let _hanging = take_all(&mut slots, &endpoints(5_000));
        assert_eq!(take_all(&mut slots, &healthy).len(), SLOTS_PER_ENDPOINT);
    }

    #[test]
    fn endpoints_that_have_timed_out_leave_room_for_a_new_one() {
        let (mut slots, hung) = (Slots::new(), endpoints(5_000));
        hung.iter().for_each(|id| slots.take(*id).unwrap().note_duration(SLOW_ANSWER));
        let hanging = take_all(&mut slots, &hung);
        assert_eq!((hanging.len(), slots.full_endpoints().len()), (COMMON_SLOTS, hung.len()));
        assert!(slots.take(endpoints(1)[0]).is_some());
    }
}
