use std::fs;

use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;

use crate::typed_output::write;

#[test]
fn each_file_of_a_rollover_has_its_own_totals() {
    let test = TestJob::new().unwrap();
    let writer = || {
        LineWriter::new(test.path("out.txt"))
            .rollover(2)
            .footer_with_totals(
                |length: &mut usize, line: &&str| *length += line.len(),
                |end| format!("{}:{}", end.items, end.state),
            )
    };
    let lines = ["a", "bb", "not\nfit", "ccc", "dddd", "e", "f", "gg"];
    assert_eq!(write(&test, &lines, writer).unwrap().len(), 1);
    let text = |n: u8| fs::read_to_string(test.path(&format!("out-0000{n}.txt"))).unwrap();
    assert_eq!(
        [1, 2, 3, 4].map(text),
        [
            "a\nbb\n2:3\n",
            "ccc\ndddd\n2:7\n",
            "e\nf\n2:2\n",
            "gg\n1:2\n"
        ]
    );
    write(&test, &[], writer).unwrap();
    assert_eq!(text(1), "0:0\n");
}
