use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Lease;

/// Locks and their flags, for a database that only this process can see.
#[derive(Clone, Default)]
pub(super) struct LocalLocks(Arc<Mutex<HashMap<String, bool>>>);

impl LocalLocks {
    pub fn hold(&self, key: &str) -> Box<dyn Lease> {
        self.held().insert(key.to_owned(), false);
        Box::new(LocalLease(self.clone(), key.to_owned()))
    }

    pub fn is_held(&self, key: &str) -> bool {
        self.held().contains_key(key)
    }

    pub fn raise_flag(&self, key: &str) {
        self.held()
            .entry(key.to_owned())
            .and_modify(|flag| *flag = true);
    }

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
