/// One column's name, or an array of several.
pub trait Columns {
    /// The names.
    fn names(self) -> Vec<String>;
}

impl Columns for &str {
    fn names(self) -> Vec<String> {
        vec![self.to_owned()]
    }
}

impl<const N: usize> Columns for [&str; N] {
    fn names(self) -> Vec<String> {
        self.map(str::to_owned).into()
    }
}

impl Columns for Vec<String> {
    fn names(self) -> Vec<String> {
        self
    }
}
