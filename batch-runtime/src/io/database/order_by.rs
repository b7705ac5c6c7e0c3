//! Whether a query asks for another order than that of its key.
//!
//! The database has accepted the query, so this need only find its clauses. A term that cannot be
//! shown to be the key's column counts as another order.

use batch_core::db::Dialect;
use batch_core::db::sql::tokens;

const ENDS_ORDER_BY: [&str; 4] = ["limit", "offset", "fetch", "for"];

/// The terms of the `ORDER BY` that disagrees with the key, if there is one. `key` has places in
/// `columns`.
pub(super) fn conflict(
    sql: &str,
    dialect: &'static dyn Dialect,
    columns: &[String],
    key: &[usize],
) -> Option<String> {
    let words = words(sql, dialect);
    let order = Order::of(&words, &[])?;
    let columns: Vec<String> = columns
        .iter()
        .map(|column| dialect.comparable_name(column))
        .collect();
    // Fewer terms than the key has leave the rest open, and after a unique key more terms change
    // nothing.
    let agrees = split_list(order.terms)
        .zip(key)
        .all(|(term, &place)| order.sorts_by(term, &columns, place));
    let text: String = order
        .terms
        .iter()
        .flat_map(|word| [if word.follows_space { " " } else { "" }, word.text])
        .collect();
    (!agrees).then(|| text.trim().to_owned())
}

/// A token that is no space and no comment.
struct Word<'a> {
    text: &'a str,
    /// The text without quotes, and in lower case where the case does not matter.
    name: String,
    /// The number of brackets around it. A bracket is outside itself.
    depth: usize,
    follows_space: bool,
}

type Words<'a> = &'a [Word<'a>];

impl Word<'_> {
    fn is(&self, keywords: &[&str]) -> bool {
        keywords
            .iter()
            .any(|keyword| self.text.eq_ignore_ascii_case(keyword))
    }
}

impl PartialEq for Word<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

fn words<'a>(sql: &'a str, dialect: &dyn Dialect) -> Vec<Word<'a>> {
    let mut words = Vec::new();
    let mut depth = 0_usize;
    let mut follows_space = false;
    for text in tokens(sql, dialect) {
        if text.trim().is_empty() || text.starts_with("--") || text.starts_with("/*") {
            follows_space = true;
            continue;
        }
        let name = match text
            .strip_prefix(['"', '`', '['])
            .and_then(|rest| rest.strip_suffix(['"', '`', ']']))
        {
            Some(quoted) => dialect.comparable_name(quoted),
            None if text.ends_with('\'') => text.to_owned(),
            None => text.to_ascii_lowercase(),
        };
        depth = depth.saturating_sub(matches!(text, ")" | "]").into());
        words.push(Word {
            text,
            name,
            depth,
            follows_space: std::mem::take(&mut follows_space),
        });
        depth += usize::from(matches!(text, "(" | "["));
    }
    words
}

/// The place of the first of these keywords that is outside brackets, and not a column's name or an
/// operator.
fn find(words: Words<'_>, keywords: &[&str]) -> Option<usize> {
    let depth = words.first()?.depth;
    (0..words.len()).find(|&at| {
        let is_operand = at > 0 && words[at - 1].is(&[".", ",", "as", "by", "distinct"]);
        let is_clause = !is_operand || words.get(at + 1).is_some_and(|next| next.is(&["by"]));
        words[at].depth == depth && words[at].is(keywords) && is_clause
    })
}

fn before<'a>(words: Words<'a>, keywords: &[&str]) -> Words<'a> {
    &words[..find(words, keywords).unwrap_or(words.len())]
}

fn after<'a>(words: Words<'a>, keyword: &str) -> Option<Words<'a>> {
    Some(&words[find(words, &[keyword])? + 1..])
}

/// What is inside the parentheses with which `words` begins.
fn inside(words: Words<'_>) -> Option<Words<'_>> {
    let (open, rest) = words.split_first().filter(|(open, _)| open.is(&["("]))?;
    Some(&rest[..rest.iter().position(|word| word.depth == open.depth)?])
}

fn split_list(list: Words<'_>) -> impl Iterator<Item = Words<'_>> {
    list.split(move |word| word.is(&[","]) && word.depth == list[0].depth)
}

/// The order in which a query's author expects its rows.
struct Order<'a> {
    terms: Words<'a>,
    /// The select list that turns the sorted rows into the query's columns.
    list: Words<'a>,
    /// Whether the terms belong to that `SELECT`, and so may use its aliases and positions.
    is_own: bool,
}

impl<'a> Order<'a> {
    /// `outer_tables` is the `WITH` clause of the query around this one.
    fn of(query: Words<'a>, outer_tables: Words<'a>) -> Option<Self> {
        let list = select_list(query);
        if let Some([_by, terms @ ..]) =
            after(query, "order").map(|rest| before(rest, &ENDS_ORDER_BY))
        {
            return Some(Self {
                terms,
                list,
                is_own: true,
            });
        }
        if let Some(whole) =
            inside(query).filter(|_| find(query, &["union", "intersect", "except"]).is_none())
        {
            return Self::of(whole, outer_tables);
        }
        // Both databases pass on the order of a sorted sub-select, and queries come to rely on
        // that.
        let (source, tables) = plain_source(query, outer_tables)?;
        let picks_rows = find(source, &["limit", "offset", "fetch", "distinct"]).is_some();
        let inner = Self::of(source, tables).filter(|_| !picks_rows)?;
        let selects_all = matches!(list, [star] | [_, _, star] if star.is(&["*"]));
        Some(if selects_all {
            inner
        } else {
            Self {
                list,
                is_own: false,
                ..inner
            }
        })
    }

    /// Whether a term sorts upwards by the column at this place.
    fn sorts_by(&self, term: Words<'_>, columns: &[String], place: usize) -> bool {
        // A key has no NULL. `DESC` and `COLLATE` stay, and so make the term differ from the
        // column.
        let term = match term {
            [term @ .., nulls, end] if nulls.is(&["nulls"]) && end.is(&["first", "last"]) => term,
            _ => term,
        };
        let term = match term {
            [term @ .., direction] if direction.is(&["asc"]) => term,
            _ => term,
        };
        match term {
            [word] if self.is_own && word.text.parse::<usize>().is_ok() => {
                word.text.parse() == Ok(place + 1)
            }
            [word] if self.is_own && columns.contains(&word.name) => word.name == columns[place],
            [.., dot, name] if !self.is_own && dot.is(&["."]) => {
                self.selects(std::slice::from_ref(name), columns, place)
            }
            _ => self.selects(term, columns, place),
        }
    }

    /// Whether the column at this place is this expression.
    fn selects(&self, expression: Words<'_>, columns: &[String], place: usize) -> bool {
        let name = &columns[place];
        let items: Vec<Words<'_>> = split_list(self.list).collect();
        let is_star = |item: &Words<'_>| item.last().is_none_or(|word| word.is(&["*"]));
        let item = match items.iter().any(is_star) {
            true => items
                .iter()
                .find(|item| item.last().is_some_and(|word| word.name == *name)),
            false => items.get(place),
        };
        if let Some(item) = item {
            return is_same(without_alias(item, name), expression) || is_same(item, expression);
        }
        let Some((table, column)) = column_reference(expression) else {
            return false;
        };
        let mut stars = items.iter().filter(|item| is_star(item));
        let is_of_the_table =
            |star: &Words<'_>| matches!(star, [.., owner, _, _] if Some(owner) == table);
        // SQLite calls the second `id` of a join `id:1`, and then `id` is that of the first table.
        let is_selected = match columns.contains(&format!("{name}:1")) {
            true => stars.next().is_some_and(is_of_the_table),
            false => table.is_none() || stars.any(|star| star.len() <= 1 || is_of_the_table(star)),
        };
        column.name == *name && is_selected
    }
}

fn select_list(query: Words<'_>) -> Words<'_> {
    let list = after(query, "select").unwrap_or_default();
    let list = match list {
        [distinct, on, rest @ ..] if distinct.is(&["distinct"]) && on.is(&["on"]) => {
            &rest[inside(rest).map_or(0, |terms| terms.len() + 2)..]
        }
        [quantifier, rest @ ..] if quantifier.is(&["distinct", "all"]) => rest,
        _ => list,
    };
    before(list, &["from", "where", "union", "order"])
}

/// The sub-select or `WITH` table whose rows a query only filters and passes on, with the tables
/// that it can see.
fn plain_source<'a>(query: Words<'a>, outer_tables: Words<'a>) -> Option<(Words<'a>, Words<'a>)> {
    let select = after(query, "select")?;
    let from = before(after(select, "from")?, &["where"]);
    let uses_the_order = find(
        select,
        &[
            "distinct",
            "over",
            "group",
            "union",
            "intersect",
            "except",
            "limit",
            "fetch",
        ],
    );
    if uses_the_order.is_some() || find(from, &["join", ","]).is_some() {
        return None;
    }
    let tables = Some(before(query, &["select"]))
        .filter(|with| !with.is_empty())
        .unwrap_or(outer_tables);
    if let Some(source) = inside(from) {
        return Some((source, tables));
    }
    let name = from.first()?;
    let start = (1..tables.len()).find(|&at| {
        tables[at] == *name
            && tables[at].depth == tables[0].depth
            && tables[at - 1].is(&["with", "recursive", ","])
    })?;
    let definition = after(&tables[start..], "as")?;
    Some((
        inside(&definition[definition.iter().position(|word| word.is(&["("]))?..])?,
        &tables[..start],
    ))
}

fn without_alias<'a>(item: Words<'a>, alias: &str) -> Words<'a> {
    match item {
        [expression @ .., keyword, _] if keyword.is(&["as"]) => expression,
        [.., previous, last] if last.name == alias && !previous.is(&["."]) => {
            &item[..item.len() - 1]
        }
        _ => item,
    }
}

/// The table, if it is named, and the column of an expression that is only a column.
fn column_reference<'a>(expression: Words<'a>) -> Option<(Option<&'a Word<'a>>, &'a Word<'a>)> {
    let is_path = expression
        .iter()
        .skip(1)
        .step_by(2)
        .all(|word| word.is(&["."]));
    match expression {
        [column] => Some((None, column)),
        [.., table, _, column] if is_path => Some((Some(table), column)),
        _ => None,
    }
}

/// `id` and `t.id` are the same, since the database would have refused an ambiguous `id`.
fn is_same(left: Words<'_>, right: Words<'_>) -> bool {
    match (column_reference(left), column_reference(right)) {
        (Some(left), Some(right)) => {
            left.1 == right.1 && left.0.zip(right.0).is_none_or(|(a, b)| a == b)
        }
        _ => left == right,
    }
}
