//! What earlier releases stored still opens, and resumes.

use std::fs;

use crate::support::Place;

#[test]
fn format_version_1_resumes() {
    let place = Place::sqlite();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), place.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    let mut packed = flate2::read::GzDecoder::new(fs::File::open(place.path("repository.db.gz")).unwrap());
    std::io::copy(&mut packed, &mut fs::File::create(place.path("batch.db")).unwrap()).unwrap();

    place.run("run seed --rows 500").exits(3);
    place.run("skips 3").exits(0).says(&["in.csv line 71", "70,name 70,many"]);
    place.run("restart 2").exits(0).says(&["resumed after record 200"]);
    assert_eq!(place.one::<u32>("SELECT count(email_key) FROM customers"), 500);

    place.run("run load --input /proc/self/cwd/in.csv").exits(0).says(&["resumed after record 200"]);
    place.run("run spread --parts 3 --each 30").exits(0).says(&["resumed after record 70"]);
    let totals = "SELECT count(*), count(DISTINCT id) FROM entries GROUP BY name LIKE 'name%' ORDER BY 1";
    assert_eq!(place.query::<(u32, u32)>(totals), [(90, 90), (296, 296)]);

    place
        .run("run export --input /proc/self/cwd/in.csv --output /proc/self/cwd/out.csv")
        .exits(0)
        .says(&["resumed after record 150"]);
    let rows: String = (1..=300).filter(|id| id % 70 != 0).map(|id| format!("{id},name {id},{id}\n")).collect();
    assert_eq!(place.read("out.csv"), format!("Entries\nid,name,cents\n{rows}296 items, 44450 cents in all\n"));
}
