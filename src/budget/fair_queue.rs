//! A queue that serves its payers in rotation, and the items of each in the order in which they came.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Payer;

pub struct FairQueue<T> {
    items: HashMap<Payer, VecDeque<T>>,
    /// The payers that have items. One that has been served goes to the back.
    order: VecDeque<Payer>,
    count: usize,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { items: HashMap::default(), order: VecDeque::new(), count: 0 }
    }
}

impl<T> FairQueue<T> {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn push(&mut self, payer: Payer, item: T) {
        let items = self.items.entry(payer).or_default();
        if items.is_empty() {
            self.order.push_back(payer);
        }
        items.push_back(item);
        self.count += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        self.pop_at(0).map(|(_, item)| item)
    }

    pub fn payers(&self) -> impl Iterator<Item = Payer> {
        self.order.iter().copied()
    }

    /// Serves the payer at this place among the [`payers`](Self::payers). Those before it keep theirs.
    pub fn pop_at(&mut self, place: usize) -> Option<(Payer, T)> {
        let payer = self.order.remove(place)?;
        let items = self.items.get_mut(&payer)?;
        let item = items.pop_front()?;
        if items.is_empty() {
            self.items.remove(&payer);
        } else {
            self.order.push_back(payer);
        }
        self.count -= 1;
        Some((payer, item))
    }
}
