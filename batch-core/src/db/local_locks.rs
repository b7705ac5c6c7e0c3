use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Lease;

/// Locks and their flags, for a database that only this process can see.
#[derive(Clone, Default)]
pub struct LocalLocks(Arc<Mutex<HashMap<String, bool>>>);

impl LocalLocks {
    /// As [`Backend::hold`](super::Backend::hold).
    pub fn hold(&self, key: &str) -> Box<dyn Lease> {
        self.held().insert(key.to_owned(), false);
        Box::new(LocalLease(self.clone(), key.to_owned()))
    }

    /// As [`Backend::is_held`](super::Backend::is_held).
    pub fn is_held(&self, key: &str) -> bool {
        self.held().contains_key(key)
    }

    /// Flags a lock, if it is held.
    pub fn raise_flag(&self, key: &str) {
        self.held()
            .entry(key.to_owned())
            .and_modify(|flag| *flag = true);
    }

    /// Whether the lock is held and flagged.
    pub fn flag(&self, key: &str) -> bool {
        self.held().get(key) == Some(&true)
    }

    fn held(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct LocalLease(LocalLocks, String);

impl Lease for LocalLease {}

impl Drop for LocalLease {
    fn drop(&mut self) {
        self.0.held().remove(&self.1);
    }
}
