//! Opens the tables of one command, under its CSV options.

use anyhow::{Result, ensure};
use cipherblas::{Limits, Plan};

use crate::args::{Named, Setting, TableOptions};
use crate::console::{self, quoted};
use crate::memory;
use crate::table::csv::Hints;
use crate::table::{self, Request, Source, Table, is_csv, with_array};

/// What is known of an operand apart from its values.
pub struct Outline<'a> {
    pub name: &'a str,
    pub shape: Vec<usize>,
    /// The names in its header, or none.
    pub columns: Vec<String>,
    /// Whether it is one row or column of a CSV file, and was read as a matrix.
    pub may_be_vector: bool,
}

impl<'a> Outline<'a> {
    /// An operand that has no header, and whose shape is certain.
    pub fn new(name: &'a str, shape: &[usize]) -> Self {
        Self {
            name,
            shape: shape.into(),
            columns: Vec::new(),
            may_be_vector: false,
        }
    }
}

/// The tables that one command is given, and how to read them.
pub struct Tables<'a> {
    given: Vec<&'a Named>,
    /// The names of all the job's operands, of which a command may be given only some.
    operands: Vec<&'a str>,
    options: &'a TableOptions,
    plan: Option<&'a Plan>,
    limits: Limits,
}

impl<'a> Tables<'a> {
    /// `plan` is the plan that the tables are operands of, if there is one yet. It is an error if
    /// an option names no operand.
    pub fn new(
        given: impl IntoIterator<Item = &'a Named>,
        options: &'a TableOptions,
        plan: Option<&'a Plan>,
        limits: Limits,
    ) -> Result<Self> {
        let given = Vec::from_iter(given);
        let mut operands = Vec::from_iter(given.iter().map(|named| &named.name[..]));
        if let Some(plan) = plan {
            let words = plan
                .formula()
                .split(|c: char| !c.is_alphanumeric() && c != '_');
            operands.extend(words.filter(|word| plan.operand_shape(word).is_some()));
        }
        let with_header = options
            .header_row
            .iter()
            .flat_map(|setting| &setting.operand);
        let with_decimal = options.decimal.iter().flat_map(|setting| &setting.operand);
        for name in with_header.chain(with_decimal).chain(&options.vector) {
            ensure!(
                operands.contains(&&name[..]),
                "an option names {}, which is not an operand; use a name from the formula",
                quoted(name)
            );
        }
        Ok(Self {
            given,
            operands,
            options,
            plan,
            limits,
        })
    }

    /// Opens a table, in the shape that `--vector` or the plan gives it.
    pub fn open(&self, named: &Named) -> Result<Source> {
        let Named { name, value } = named;
        let others = Vec::from_iter(self.given.iter().filter(|other| other.name != *name));
        let header_row = setting_for(name, &self.options.header_row);
        let is_for_all = header_row.is_some_and(|setting| setting.operand.is_none());
        let hints = Hints {
            operand: name,
            header_row: header_row.map(|setting| setting.value),
            header_row_is_shared: is_for_all && others.iter().any(|other| is_csv(other.file())),
            decimal: setting_for(name, &self.options.decimal).map(|setting| setting.value),
        };
        let shares_file = others.iter().any(|other| is_same_file(other, named));
        let request = Request {
            argument: value,
            hints,
            operands: &self.operands,
            shares_file,
        };
        let mut note = |note| console::note(format_args!("note: {}: {note}", value.display()));
        let mut source = Source::open(request, self.limits, &mut note)?;

        if self.options.vector.contains(name) {
            source.flatten();
        } else if let Some(declared) = self.plan.and_then(|plan| plan.operand_shape(name)) {
            source.fit(declared);
        }
        self.check_vector(name, &source.shape)?;
        Ok(source)
    }

    /// Refuses `--vector` for an operand that has another shape all the same.
    pub fn check_vector(&self, name: &str, shape: &[usize]) -> Result<()> {
        ensure!(
            shape.len() == 1 || !self.options.vector.iter().any(|vector| vector == name),
            "`{name}` has the shape {shape:?}, and --vector takes one row or one column of a CSV file; leave it out"
        );
        Ok(())
    }

    /// Refuses rows that are outside the plan's bounds, with the name of the column at fault.
    /// Without names, the library's own check says as much.
    pub fn check_named_columns(
        &self,
        name: &str,
        rows: &Table,
        first_row: usize,
        columns: &[String],
    ) -> Result<()> {
        match self.plan {
            Some(plan) if !columns.is_empty() => {
                Ok(with_array!(rows, rows => plan.check_rows(name, rows, first_row, columns))?)
            }
            _ => Ok(()),
        }
    }

    /// Reads a whole table, and adds it to `outlines`.
    pub fn read<'n>(&self, named: &'n Named, outlines: &mut Vec<Outline<'n>>) -> Result<Table> {
        let mut source = self.open(named)?;
        let task = format!("reading `{}`", named.name);
        memory::check(&task, table::bytes(&source.shape), "use a smaller table")?;
        let table = source.read_all()?;
        self.check_named_columns(&named.name, &table, 0, &source.columns)?;
        let may_be_vector = source.may_be_vector();
        let Source { shape, columns, .. } = source;
        outlines.push(Outline {
            name: &named.name,
            shape,
            columns,
            may_be_vector,
        });
        Ok(table)
    }

    /// Reads whole tables by name, and adds them to `outlines`.
    pub fn read_all<'n>(
        &self,
        operands: &'n [Named],
        outlines: &mut Vec<Outline<'n>>,
    ) -> Result<Vec<(&'n str, Table)>> {
        operands
            .iter()
            .map(|named| Ok((&named.name[..], self.read(named, outlines)?)))
            .collect()
    }
}

/// The last setting that names `operand`, or else the last one for all tables.
fn setting_for<'a, T>(operand: &str, settings: &'a [Setting<T>]) -> Option<&'a Setting<T>> {
    let last_for = |name| {
        settings
            .iter()
            .rfind(|setting| setting.operand.as_deref() == name)
    };
    last_for(Some(operand)).or(last_for(None))
}

/// It compares resolved names, since opening a pipe to compare it would block.
fn is_same_file(one: &Named, other: &Named) -> bool {
    let [one, other] = [one, other].map(|named| named.file().canonicalize().ok());
    one.is_some() && one == other
}
