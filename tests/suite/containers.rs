//! Small files that stand for huge ones. Each is read, or refused, within a cap on memory and time.
#![cfg(all(
    target_os = "linux",
    any(feature = "xlsx", feature = "parquet", feature = "xml")
))]

use std::process::{Command, Stdio};

use crate::support::{Place, Ran};

const MIB: usize = 1 << 20;

/// Loads a file of sales, in a process that is killed if it uses more memory than this or 30 s of a
/// core.
fn capped(place: &Place, input: &str, memory: usize) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("ulimit -d {} && ulimit -t 30 && exec \"$@\"", memory / 1024),
        "sh",
    ]);
    command.args([
        env!("CARGO_BIN_EXE_test-app"),
        "run",
        "stored_load",
        "--table",
        "sales",
        "--input",
        input,
    ]);
    command
        .current_dir(place.path("."))
        .env("BATCH_DATABASE", &place.url);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn load(place: &Place, input: &str) -> Ran {
    Ran::of(&mut capped(place, input, 200 * MIB))
}

#[cfg(any(feature = "xlsx", feature = "parquet"))]
#[derive(serde::Deserialize)]
struct Named {
    #[allow(dead_code, reason = "it makes the reader take this column")]
    name: String,
}

#[cfg(any(feature = "xlsx", feature = "parquet"))]
fn count<R: batch_runtime::Reader>(reader: R) -> batch_runtime::Result<u64> {
    use batch_runtime::{pass_through, prelude::*, testing::TestJob};

    Ok(TestJob::new()?
        .run_step(
            ChunkStep::new("read", pass_through())
                .read(reader)
                .write(Discard),
        )?
        .read)
}

#[cfg(feature = "xlsx")]
mod xlsx {
    use std::io::Write;

    use batch_runtime::prelude::*;
    use flate2::{Compression, Crc, write::DeflateEncoder};
    use nix::sys::signal::Signal;

    use super::*;
    use crate::support::{Running, assert_has};

    /// Texts, each with the number of times that it stands in a part.
    type Pieces<'a> = [(&'a str, usize)];

    /// A zip archive. Each text is packed once, so that gigabytes take no time.
    fn zip(parts: &[(&str, &Pieces<'_>)]) -> Vec<u8> {
        let mut archive = Vec::new();
        let mut directory = Vec::new();
        for (name, pieces) in parts {
            let mut packed = Vec::new();
            let mut sum = Crc::new();
            for (text, times) in *pieces {
                let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
                encoder
                    .write_all(text.as_bytes())
                    .and_then(|()| encoder.flush())
                    .unwrap();
                packed.extend(encoder.get_ref().repeat(*times));
                let mut one = Crc::new();
                one.update(text.as_bytes());
                (0..*times).for_each(|_| sum.combine(&one));
            }
            packed.extend(
                DeflateEncoder::new(Vec::new(), Compression::default())
                    .finish()
                    .unwrap(),
            );
            // The version and flags, the method and time, the date, and then the checksum and the
            // lengths.
            let mut fields = b"\x14\0\0\0\x08\0\0\0\x21\0".to_vec();
            fields.extend(
                [
                    sum.sum(),
                    packed.len() as u32,
                    sum.amount(),
                    name.len() as u32,
                ]
                .map(u32::to_le_bytes)
                .concat(),
            );
            let offset = (archive.len() as u32).to_le_bytes();
            directory.extend(
                [
                    b"PK\x01\x02\x14\0",
                    &fields[..],
                    &[0; 10],
                    &offset,
                    name.as_bytes(),
                ]
                .concat(),
            );
            archive.extend([b"PK\x03\x04", &fields[..], name.as_bytes(), &packed].concat());
        }
        let end = [0, parts.len() * 0x1_0001, directory.len(), archive.len()]
            .map(|number| (number as u32).to_le_bytes());
        [
            &archive[..],
            &directory,
            b"PK\x05\x06",
            &end.concat(),
            &[0; 2],
        ]
        .concat()
    }

    /// Writes `in.xlsx`. Its first sheet has a header and then these rows.
    fn workbook(place: &Place, rows: &Pieces<'_>, other_parts: &[(&str, &Pieces<'_>)]) {
        let header: String = ["id", "name", "day", "price", "paid"].map(text).concat();
        let head = format!("<worksheet><sheetData><row>{header}</row>");
        let sheet = [&[(&*head, 1)], rows, &[("</sheetData></worksheet>", 1)]].concat();
        let root = r#"<Relationships>
            <Relationship Type="/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>"#;
        let book = r#"<workbook><sheets><sheet name="One" r:id="1"/><sheet name="Two" r:id="2"/></sheets></workbook>"#;
        let links = r#"<Relationships><Relationship Id="1" Type="/worksheet" Target="one.xml"/>
            <Relationship Id="2" Type="/worksheet" Target="two.xml"/></Relationships>"#;
        let parts: [(&str, &Pieces<'_>); 4] = [
            ("_rels/.rels", &[(root, 1)]),
            ("xl/workbook.xml", &[(book, 1)]),
            ("xl/_rels/workbook.xml.rels", &[(links, 1)]),
            ("xl/one.xml", &sheet),
        ];
        place.write("in.xlsx", zip(&[&parts, other_parts].concat()));
    }

    fn text(value: &str) -> String {
        format!("<c t='inlineStr'><is><t>{value}</t></is></c>")
    }

    /// The row with this number, whose id it is too.
    fn sale(row: u32, more_cells: &str) -> String {
        let cells = [&*row.to_string(), "a name", "2027-01-02", "1.25", "yes"]
            .map(text)
            .concat();
        format!("<row r='{row}'>{cells}{more_cells}</row>")
    }

    const STRAY: &str = "<c r='XFD2'><v>1</v></c>";

    #[test]
    fn cells_in_far_corners_are_read_with_their_row_numbers() {
        let place = Place::sqlite();
        // 1,048,572 is one of the ids that the job skips.
        workbook(
            &place,
            &[
                (&sale(2, STRAY), 1),
                (&sale(1_048_572, ""), 1),
                (&sale(1_048_576, ""), 1),
            ],
            &[],
        );
        load(&place, "in.xlsx")
            .exits(0)
            .says(&["in.xlsx line 1048572: an unlucky number"]);
        assert_eq!(place.query::<u32>("SELECT id FROM sales"), [2, 1_048_576]);
    }

    #[test]
    fn many_wide_gaps_are_read() {
        let place = Place::sqlite();
        let rows: String = (1..=200)
            .map(|number| sale(number * 1000 / 14 * 14 + 1, ""))
            .collect();
        workbook(&place, &[(&sale(2, STRAY), 1), (&rows, 1)], &[]);
        load(&place, "in.xlsx").exits(0);
        assert_eq!(place.one::<u32>("SELECT count(*) FROM sales"), 201);
    }

    #[test]
    fn a_long_sheet_with_a_stray_cell_heeds_a_stop() {
        let place = Place::sqlite();
        let rows = sale(3, "").replace(" r='3'", "").repeat(100);
        workbook(&place, &[(&sale(2, STRAY), 1), (&rows, 1000)], &[]);
        let mut running = Running::of(&mut capped(&place, "in.xlsx", 200 * MIB));
        place.wait_for_progress(0);
        running.signal(Signal::SIGTERM);
        running.wait().exits(5);
    }

    #[test]
    fn a_huge_cell_or_shared_string_is_refused() {
        let place = Place::sqlite();
        let letters = "x".repeat(MIB);
        workbook(
            &place,
            &[
                ("<row><c t='inlineStr'><is><t>", 1),
                (&letters, 400),
                ("</t></is></c></row>", 1),
            ],
            &[],
        );
        load(&place, "in.xlsx").exits(1).says(&[
            "in.xlsx",
            "xl/one.xml is longer than",
            ".max_unpacked_size(",
        ]);

        let strings = [
            ("<sst><si><t>", 1),
            (&*letters, 400),
            ("</t></si></sst>", 1),
        ];
        workbook(
            &place,
            &[(&sale(2, ""), 1)],
            &[("xl/sharedStrings.xml", &strings)],
        );
        load(&place, "in.xlsx")
            .exits(1)
            .says(&["xl/sharedStrings.xml is longer than"]);
    }

    #[test]
    fn a_zip_bomb_is_refused_in_any_part_that_is_read() {
        let place = Place::sqlite();
        let bomb = |name: &str, start: &str, element: &str| {
            let elements = element.repeat(MIB / element.len());
            workbook(
                &place,
                &[(&sale(2, ""), 1)],
                &[(name, &[(start, 1), (&elements, 3000)])],
            );
            load(&place, "in.xlsx")
        };
        bomb("xl/sharedStrings.xml", "<sst>", "<si/>")
            .exits(1)
            .says(&["xl/sharedStrings.xml", "zip bomb"]);
        bomb("xl/sharedStrings.xml", "<sst><si>", "<r><t>x</t></r>")
            .exits(1)
            .says(&["zip bomb"]);
        bomb("xl/styles.xml", "<styleSheet><cellXfs>", "<xf/>")
            .exits(1)
            .says(&["xl/styles.xml has over 1048576 tags"]);
        workbook(
            &place,
            &[("<row>", 1), (&"<c/>".repeat(MIB / 4), 3000), ("</row>", 1)],
            &[],
        );
        load(&place, "in.xlsx")
            .exits(1)
            .says(&["xl/one.xml", "zip bomb"]);

        bomb("xl/two.xml", "<worksheet><sheetData>", "<row/>").exits(0);
        assert_eq!(place.query::<u32>("SELECT id FROM sales"), [2]);
    }

    #[test]
    fn a_shared_string_in_every_cell_of_a_row_is_refused() {
        let place = Place::sqlite();
        let strings = [
            ("<sst><si><t>", 1),
            (&*"x".repeat(MIB), 1),
            ("</t></si></sst>", 1),
        ];
        let row = sale(2, &"<c t='s'><v>0</v></c>".repeat(16_000));
        workbook(&place, &[(&row, 1)], &[("xl/sharedStrings.xml", &strings)]);
        load(&place, "in.xlsx")
            .exits(1)
            .says(&["line 2 is longer than", ".max_record_size("]);
    }

    #[test]
    fn cells_that_no_sheet_can_have_are_refused() {
        let place = Place::sqlite();
        workbook(
            &place,
            &[(&sale(2, &"<c><v>1</v></c>".repeat(20_000)), 1)],
            &[],
        );
        load(&place, "in.xlsx")
            .exits(1)
            .says(&["row 2 has more than the 16384 cells"]);
        // Joined, these would be the number 12.
        workbook(
            &place,
            &[(&sale(2, "<c r='F2'><v>1</v></c><c r='F2'><v>2</v></c>"), 1)],
            &[],
        );
        load(&place, "in.xlsx")
            .exits(1)
            .says(&["the cells of row 2 are repeated"]);
    }

    #[test]
    fn the_limit_can_be_changed() {
        let place = Place::memory();
        workbook(
            &place,
            &[(&sale(2, "").replace("a name", &"x".repeat(100_000)), 1)],
            &[],
        );
        let reader =
            |limit| XlsxReader::<Named>::new(place.path("in.xlsx")).max_unpacked_size(limit);
        assert_has(
            count(reader(50_000)).unwrap_err(),
            &["longer than 50000 bytes"],
        );
        assert_eq!(count(reader(usize::MAX)).unwrap(), 1);
    }
}

#[cfg(feature = "parquet")]
mod parquet {
    use std::fs::File;
    use std::sync::Arc;

    use ::parquet::basic::Compression;
    use ::parquet::column::writer::ColumnWriterImpl;
    use ::parquet::data_type::{ByteArray, ByteArrayType};
    use ::parquet::file::properties::{EnabledStatistics, WriterProperties};
    use ::parquet::file::writer::SerializedFileWriter;
    use ::parquet::schema::parser::parse_message_type;
    use batch_runtime::prelude::*;

    use super::*;
    use crate::support::assert_has;

    type Column<'a> = ColumnWriterImpl<'a, ByteArrayType>;

    /// Writes `in.parquet`, with one column that is declared and filled by the caller.
    fn sales(place: &Place, rows: usize, declaration: &str, fill: impl FnOnce(&mut Column<'_>)) {
        let plain =
            ["id", "day", "price", "paid"].map(|name| format!("required binary {name} (UTF8);"));
        let schema = parse_message_type(&format!(
            "message sale {{ {} {declaration} {} }}",
            plain[0],
            plain[1..].concat()
        ));
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_write_batch_size(1);
        let file = File::create(place.path("in.parquet")).unwrap();
        let mut writer = SerializedFileWriter::new(
            file,
            Arc::new(schema.unwrap()),
            Arc::new(properties.build()),
        )
        .unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut fill = Some(fill);
        for value in [
            Some("1"),
            None,
            Some("2027-01-02"),
            Some("1.25"),
            Some("yes"),
        ] {
            let mut column = group.next_column().unwrap().unwrap();
            match value {
                Some(value) => write(column.typed::<ByteArrayType>(), value.into(), rows),
                None => fill.take().unwrap()(column.typed::<ByteArrayType>()),
            }
            column.close().unwrap();
        }
        group.close().unwrap();
        writer.close().unwrap();
    }

    fn write(column: &mut Column<'_>, value: ByteArray, times: usize) {
        column.write_batch(&vec![value; times], None, None).unwrap();
    }

    const NAME: &str = "required binary name (UTF8);";

    #[test]
    fn a_huge_value_among_small_ones_is_refused_before_any_row() {
        let place = Place::sqlite();
        sales(&place, 1001, NAME, |names| {
            write(names, "a name".into(), 1000);
            write(names, vec![b'x'; 400 * MIB].into(), 1);
        });
        load(&place, "in.parquet").exits(1).says(&[
            "in.parquet",
            "column `name`",
            ".max_page_size(",
        ]);
        assert_eq!(place.one::<u32>("SELECT count(*) FROM sales"), 0);
    }

    #[test]
    fn a_value_that_fits_a_page_but_no_record_is_refused() {
        let place = Place::sqlite();
        sales(&place, 1, NAME, |names| {
            write(names, vec![b'x'; 40 * MIB].into(), 1)
        });
        load(&place, "in.parquet")
            .exits(1)
            .says(&["line 1 is longer than", ".max_record_size("]);
    }

    #[test]
    fn many_large_values_are_not_held_at_once() {
        let place = Place::sqlite();
        sales(&place, 200, NAME, |names| {
            write(names, vec![b'x'; 2 * MIB].into(), 200)
        });
        let mut command = capped(&place, "in.parquet", 200 * MIB);
        Ran::of(command.env("FAIL_AT", "1"))
            .exits(1)
            .says(&["cannot process record 1", "the planned failure"]);
    }

    #[test]
    fn a_huge_list_is_refused() {
        let place = Place::sqlite();
        let list =
            "required group name (LIST) { repeated group list { optional binary element; } }";
        sales(&place, 1, list, |nulls| {
            let mut repeats = vec![1; 6_000_000];
            repeats[0] = 0;
            nulls
                .write_batch(&[], Some(&vec![1; repeats.len()]), Some(&repeats))
                .unwrap();
        });
        load(&place, "in.parquet")
            .exits(1)
            .says(&["column `name.list.element`", ".max_page_size("]);
    }

    #[test]
    fn the_limit_can_be_changed_and_holds_only_for_the_columns_that_are_read() {
        #[derive(serde::Deserialize)]
        struct Day {
            #[allow(dead_code, reason = "it makes the reader take this column")]
            day: String,
        }
        let place = Place::memory();
        sales(&place, 1, NAME, |names| {
            write(names, vec![b'x'; 100_000].into(), 1)
        });
        let reader =
            |limit| ParquetReader::<Named>::new(place.path("in.parquet")).max_page_size(limit);
        assert_has(count(reader(100_003)).unwrap_err(), &["needs 100004 bytes"]);
        assert_eq!(count(reader(100_004)).unwrap(), 1);

        assert_eq!(
            count(ParquetReader::<Day>::new(place.path("in.parquet")).max_page_size(100)).unwrap(),
            1
        );
    }
}

#[cfg(feature = "xml")]
mod xml {
    use super::*;

    const SALE: &str =
        "<id>1</id><name>a name</name><day>2027-01-02</day><price>1.25</price><paid>yes</paid>";

    fn load_xml(place: &Place, text: &str) -> Ran {
        place.write("in.xml", text);
        load(place, "in.xml")
    }

    #[test]
    fn a_huge_text_is_refused_in_a_record_and_outside() {
        let place = Place::sqlite();
        for start in [
            "<sales><sale><name>",
            "<sales><sale id='",
            "<sales><!--",
            "<sales><![CDATA[",
            "<sales>",
        ] {
            // The rest of the file is a hole, which takes no room on the disk.
            let file = std::fs::File::options()
                .write(true)
                .open(place.write("in.xml", start))
                .unwrap();
            file.set_len(400 * MIB as u64).unwrap();
            load(&place, "in.xml")
                .exits(1)
                .says(&["line 1 is longer than", ".max_record_size("]);
        }
    }

    #[test]
    fn entities_are_not_expanded() {
        let entities: String = (1..30)
            .map(|level| {
                format!(
                    "<!ENTITY e{level} '{}'>",
                    format!("&e{};", level - 1).repeat(10)
                )
            })
            .collect();
        let sale = SALE.replace("a name", "&e29;");
        let text = format!(
            "<!DOCTYPE sales [<!ENTITY e0 'x'>{entities}]><sales><sale>{sale}</sale></sales>"
        );
        load_xml(&Place::sqlite(), &text)
            .exits(1)
            .says(&["&e29; is not one of XML's own"]);
    }

    #[test]
    fn deep_nesting_is_refused_in_a_record_and_passed_over_outside() {
        let place = Place::sqlite();
        let open = "<a>".repeat(200_000);
        let close = "</a>".repeat(200_000);
        load_xml(&place, &format!("<sale>{SALE}{open}{close}</sale>"))
            .exits(1)
            .says(&[".max_nesting("]);
        load_xml(&place, &format!("{open}<sale>{SALE}</sale>{close}")).exits(0);
    }

    #[test]
    fn a_record_of_very_many_attributes_is_read() {
        let attributes: String = (0..200_000)
            .map(|number| format!(" a{number}=''"))
            .collect();
        load_xml(
            &Place::sqlite(),
            &format!("<sale><more{attributes}/>{SALE}</sale>"),
        )
        .exits(0);
    }

    #[test]
    fn a_record_of_a_million_elements_is_read() {
        load_xml(
            &Place::sqlite(),
            &format!("<sale>{SALE}{}</sale>", "<a/>".repeat(1_000_000)),
        )
        .exits(0);
    }
}

#[test]
fn gigabytes_without_a_record_heed_a_stop() {
    use std::io::Write;

    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let place = Place::sqlite();
    let rows = gzip(&format!("id,name,cents\n{}", "1,a name,1\n".repeat(150)));
    place.write(
        "in.csv.gz",
        [rows, gzip(&",,\n".repeat(MIB)).repeat(5000)].concat(),
    );
    let mut running = place.spawn("run load --input in.csv.gz");
    place.wait_for_progress(0);
    running.signal(nix::sys::signal::Signal::SIGTERM);
    running.wait().exits(5);
    assert_eq!(place.one::<u32>("SELECT count(*) FROM entries"), 100);
}
