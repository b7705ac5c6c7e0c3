/// What becomes of a write when the chunk fails, from the easiest to take back to the hardest.
///
/// ```
/// use batch_runtime::Effects;
///
/// assert_eq!(Effects::Database.and(Effects::Staged), Effects::Staged);
/// assert_eq!(Effects::Database.and(Effects::External), Effects::Mixed);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effects {
    /// It writes nothing.
    None,
    /// All goes through [`Chunk::db`](crate::item::Chunk::db), and rolls back. Exactly once.
    Database,
    /// The writer takes it back itself, in `undo` and `open`, as the file writers do. Exactly once.
    Staged,
    /// One part can be taken back and another cannot, as in a `Tee` of a table and a
    /// service. After a failure all is written again, one item per call. The writer itself keeps
    /// the second part from what it has already accepted, and from a dry run.
    Mixed,
    /// It cannot be taken back, but a call that fails has accepted nothing, as with a bulk
    /// endpoint. At least once.
    AllOrNothing,
    /// It cannot be taken back. A step that retries or skips sends one item per call, so that it
    /// knows what was accepted. At least once.
    External,
}

impl Effects {
    /// Those of a writer that is made of two others.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (_, hardest) if hardest.can_undo() || hardest == Self::Mixed => hardest,
            // One may have accepted what the other then refuses.
            (Self::None | Self::AllOrNothing | Self::External, _) => Self::External,
            _ => Self::Mixed,
        }
    }

    /// Whether all of a write can be taken back.
    pub fn can_undo(self) -> bool {
        self <= Self::Staged
    }

    /// Whether none of a write can be taken back.
    pub fn is_irreversible(self) -> bool {
        self > Self::Mixed
    }
}

#[cfg(test)]
mod tests {
    use super::Effects::{self, *};

    #[test]
    fn a_composite_is_mixed_whenever_only_a_part_can_be_undone() {
        const ALL: [Effects; 6] = [None, Database, Staged, Mixed, AllOrNothing, External];
        let has_undoable = |effects: Effects| effects != None && !effects.is_irreversible();
        for (first, second) in ALL
            .into_iter()
            .flat_map(|first| ALL.map(|second| (first, second)))
        {
            let both = first.and(second);
            assert_eq!(both, second.and(first));
            assert_eq!(both.can_undo(), first.can_undo() && second.can_undo());
            assert_eq!(
                has_undoable(both),
                has_undoable(first) || has_undoable(second)
            );
            assert_ne!(both, AllOrNothing);
        }
    }
}
