//! Which instance a launch means, through redeploys that add or remove a parameter and paths that
//! go through links.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use batch_core::engine::Connection;
use batch_core::error::Result;
use batch_core::path;
use serde::Deserialize;

use super::{Claim, JobRepository, LaunchError, Parameters, Status};

/// How many of a job's parameters with a default, the last ones, an instance may have been stored
/// without.
const MAX_ADDED: usize = 8;

/// One identifying parameter of a launch.
pub(crate) struct Identifying {
    pub name: String,
    pub values: Vec<String>,
    /// The values with the links in their paths followed.
    pub resolved: Vec<String>,
    /// A switch that is off is no part of the identity, so that adding one leaves old instances as
    /// they are.
    pub is_off: bool,
    pub default: Option<Vec<String>>,
    pub is_left_to_fixed_default: bool,
}

#[derive(Deserialize)]
pub(super) struct Instance {
    pub id: i64,
    pub identity: String,
    pub status: Status,
    pub parameters: Parameters,
    /// The values that are known of parameters which its identity lacks.
    implied: Option<Parameters>,
    /// The parameters that its first launch left to a fixed default. Unknown in format version 1.
    defaulted: Option<Vec<String>>,
    /// Those of its latest execution, unless that has been pruned.
    launched_with: Option<Parameters>,
}

impl Instance {
    fn value_of(&self, name: &str) -> Option<&Vec<String>> {
        [
            Some(&self.parameters),
            self.implied.as_ref(),
            self.launched_with.as_ref(),
        ]
        .into_iter()
        .find_map(|parameters| parameters?.get(name))
    }

    /// Whether a parameter that may have been left out of the search has the value that the
    /// instance had.
    fn agrees_with(&self, parameter: &Identifying) -> bool {
        match self.value_of(&parameter.name) {
            Some(_)
                if parameter.default.is_none() && self.parameters.contains_key(&parameter.name) =>
            {
                true
            }
            Some(known) => *known == parameter.values || *known == parameter.resolved,
            None => parameter.is_off || parameter.default.as_ref() == Some(&parameter.values),
        }
    }
}

/// The instances that a new instance has not replaced. One that has completed still stands for
/// its file when a link is pointed at another.
const INSTANCES: &str = "SELECT id, identity, status, parameters, implied, defaulted,
        (SELECT parameters FROM @execution WHERE instance_id = i.id ORDER BY id DESC LIMIT 1) AS launched_with
    FROM @instance i WHERE NOT EXISTS (SELECT 1 FROM @instance WHERE identity = i.identity AND id > i.id AND afresh
        AND (i.status <> 'COMPLETED' OR coalesce(resolved, '') = coalesce(i.resolved, '')))";

impl Claim<'_> {
    fn parameters_where(
        &self,
        is_wanted: impl Fn(&Identifying) -> bool,
        resolved: bool,
    ) -> Parameters {
        let entry = |own: &Identifying| {
            (
                own.name.clone(),
                if resolved { &own.resolved } else { &own.values }.clone(),
            )
        };
        self.identifying
            .iter()
            .filter(|own| is_wanted(own))
            .map(entry)
            .collect()
    }

    pub(super) fn identifying_parameters(&self) -> Parameters {
        self.parameters_where(|own| !own.is_off, false)
    }

    /// The identity of an instance that was stored without these parameters.
    pub(super) fn identity(&self, without: &[&str], resolved: bool) -> String {
        let parameters = self.parameters_where(
            |own| !own.is_off && !without.contains(&own.name.as_str()),
            resolved,
        );
        let text = serde_json::json!([self.job, parameters]).to_string();
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
    }

    /// The values that an instance's identity lacks, as this launch has them.
    pub(super) fn implied_beside(&self, stored: &Parameters) -> Parameters {
        self.parameters_where(|own| !stored.contains_key(&own.name), false)
    }

    /// The files that the links among its paths lead to.
    pub(super) fn resolved_links(&self) -> Option<Parameters> {
        Some(self.parameters_where(|own| own.resolved != own.values, true))
            .filter(|links| !links.is_empty())
    }

    pub(super) fn defaulted(&self) -> Vec<&str> {
        self.identifying
            .iter()
            .filter(|own| own.is_left_to_fixed_default)
            .map(|own| own.name.as_str())
            .collect()
    }

    /// Each identity under which this launch's instance may be stored, quoted for SQL.
    fn candidates(&self) -> String {
        let with_default = self
            .identifying
            .iter()
            .filter(|own| own.default.is_some() && !own.is_off);
        let optional: Vec<&str> = with_default
            .rev()
            .take(MAX_ADDED)
            .map(|own| own.name.as_str())
            .collect();
        let mut identities = Vec::new();
        for subset in 0..1_usize << optional.len() {
            let without: Vec<&str> = optional
                .iter()
                .enumerate()
                .filter(|(bit, _)| subset >> bit & 1 == 1)
                .map(|(_, name)| *name)
                .collect();
            identities.extend(
                [false, true].map(|resolved| format!("'{}'", self.identity(&without, resolved))),
            );
        }
        identities.dedup();
        identities.join(",")
    }
}

impl JobRepository {
    /// The latest instance that these parameters mean.
    pub(super) fn instance_of(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
    ) -> Result<Option<Instance>> {
        let candidates = claim.candidates();
        let sql = format!(
            "{INSTANCES} AND id IN (SELECT id FROM @instance WHERE identity IN ({candidates})
                UNION SELECT id FROM @instance WHERE resolved_identity IN ({candidates})
                UNION SELECT id FROM @instance WHERE bare_identity IN ({candidates})) ORDER BY id DESC"
        );
        let instances: Vec<Instance> = db.query(&self.sql(&sql), ())?;
        Ok(instances.into_iter().find(|instance| {
            claim
                .identifying
                .iter()
                .all(|own| instance.agrees_with(own))
        }))
    }

    /// Whether a new instance has begun this instance's work again.
    pub(crate) fn is_replaced(&self, instance: i64) -> Result<bool> {
        self.is_replaced_in(&self.connect()?, instance)
    }

    pub(super) fn is_replaced_in(&self, db: &Connection, instance: i64) -> Result<bool> {
        db.query_one(
            &self.sql(&format!("SELECT NOT EXISTS ({INSTANCES} AND id = ?)")),
            instance,
        )
    }

    /// Each link among an instance's paths, with the file that it led to at the first launch.
    pub(super) fn links_of(&self, db: &Connection, instance: i64) -> Result<Vec<(String, String)>> {
        let sql = self.sql("SELECT parameters, resolved FROM @instance WHERE id = ?");
        let (mut given, resolved): (Parameters, Option<Parameters>) =
            db.query_one(&sql, instance)?;
        let pairs = |(name, files): (String, Vec<String>)| {
            given
                .remove(&name)
                .unwrap_or_default()
                .into_iter()
                .zip(files)
        };
        Ok(resolved
            .unwrap_or_default()
            .into_iter()
            .flat_map(pairs)
            .collect())
    }

    /// The refusal to resume an instance through a link that now leads to other bytes, such as the
    /// next night's.
    pub(super) fn moved_link(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
        instance: i64,
    ) -> Result<Option<LaunchError>> {
        let has_moved = |(link, file): &(String, String)| {
            claim
                .identifying
                .iter()
                .any(|own| own.values.contains(link))
                && path::resolve(Path::new(link)) != Path::new(file)
                && Path::new(file).is_file()
                && are_equal(Path::new(link), Path::new(file)).is_ok_and(|are_equal| !are_equal)
        };
        let moved = self.links_of(db, instance)?.into_iter().find(has_moved);
        Ok(moved.map(|(link, file)| LaunchError::LinkMoved {
            job: claim.job.to_owned(),
            instance,
            link,
            file,
        }))
    }

    /// Keeps the values that this launch has for parameters added since. Were one of them today's
    /// date, tomorrow's launch would otherwise mean this instance too.
    pub(super) fn pin_added_parameters(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
        instance: &Instance,
    ) -> Result<()> {
        let mut implied = instance.implied.clone().unwrap_or_default();
        let known = implied.len();
        implied.extend(claim.implied_beside(&instance.parameters));
        if implied.len() > known {
            let added = claim
                .defaulted()
                .into_iter()
                .filter(|name| instance.value_of(name).is_none())
                .map(str::to_owned);
            let defaulted = instance
                .defaulted
                .as_ref()
                .map(|names| names.iter().cloned().chain(added).collect::<Vec<_>>());
            let sql = self.sql("UPDATE @instance SET implied = ?, defaulted = ? WHERE id = ?");
            db.execute(&sql, (implied, defaulted, instance.id))?;
        }
        Ok(())
    }

    /// The refusal of a launch that would be that of an unfinished instance, had a fixed default
    /// not changed.
    pub(super) fn changed_default(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
    ) -> Result<Option<LaunchError>> {
        if claim.defaulted().is_empty() {
            return Ok(None);
        }
        let sql = format!(
            "{INSTANCES} AND job = ? AND status IN ('STARTED', 'FAILED', 'STOPPED') ORDER BY id \
             DESC"
        );
        for instance in db.query::<Instance>(&self.sql(&sql), claim.job)? {
            let differs = |own: &&Identifying| match instance.parameters.get(&own.name) {
                Some(stored) => *stored != own.values && *stored != own.resolved,
                None => !instance.agrees_with(own),
            };
            let was_defaulted = |own: &&Identifying| {
                own.is_left_to_fixed_default
                    && instance.value_of(&own.name).is_some()
                    && instance
                        .defaulted
                        .as_ref()
                        .is_none_or(|names| names.contains(&own.name))
            };
            let changed: Vec<&Identifying> = claim.identifying.iter().filter(differs).collect();
            let has_others = instance
                .parameters
                .keys()
                .any(|name| claim.identifying.iter().all(|own| own.name != *name));
            if !changed.is_empty() && changed.iter().all(was_defaulted) && !has_others {
                let began_with = |own: &&Identifying| {
                    Some((own.name.clone(), instance.value_of(&own.name)?.to_vec()))
                };
                return Ok(Some(LaunchError::DefaultChanged {
                    job: claim.job.to_owned(),
                    instance: instance.id,
                    parameters: changed.iter().filter_map(began_with).collect(),
                }));
            }
        }
        Ok(None)
    }
}

/// Whether two files have the same bytes.
fn are_equal(first: &Path, second: &Path) -> io::Result<bool> {
    let bytes =
        |path| File::open(path).map(|file| BufReader::new(file).bytes().map_while(io::Result::ok));
    Ok(first.metadata()?.len() == second.metadata()?.len() && bytes(first)?.eq(bytes(second)?))
}
