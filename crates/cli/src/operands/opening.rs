//! Opens the tables of one command, under its options.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use cipherblas::{BadRows, Limits, Plan};
use cipherblas_formula::names::{overlap, places, quoted};

use super::choosing::{ColumnList, choose_columns};
use super::given::{Content, Given};
use super::models::ModelFile;
use crate::args::{Named, Setting, TableOptions, TextOptions};
use crate::console;
use crate::table::{Hints, Request, STDIN, Source, is_model, is_text};

/// The tables that one command is given, and how to read them.
pub struct Tables<'a> {
    given: Vec<&'a Named>,
    /// The names of all the job's operands, of which a command may be given only some.
    operands: Vec<&'a str>,
    /// The models that tables are taken from. Each is read once, however many weights it has.
    models: Vec<ModelFile<'a>>,
    pub options: &'a TableOptions,
    chosen: Vec<ColumnList<'a>>,
    dropped: Vec<ColumnList<'a>>,
    /// Columns that go beside the result, and so are no data.
    ids: Vec<ColumnList<'a>>,
    pub plan: Option<&'a Plan>,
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
        ensure!(
            given
                .iter()
                .filter(|named| named.value == Path::new(STDIN))
                .count()
                <= 1,
            "standard input can hold only one table; give the others as files"
        );
        let mut operands = Vec::from_iter(given.iter().map(|named| &named.name[..]));
        let declared = plan
            .iter()
            .flat_map(|plan| &plan.source().statement.operands);
        operands.extend(declared.map(|declared| &declared.name[..]));

        let text = &options.text;
        let with_header = text.header_row.iter().flat_map(|setting| &setting.operand);
        let with_decimal = text.decimal.iter().flat_map(|setting| &setting.operand);
        let with_separator = text.separator.iter().flat_map(|setting| &setting.operand);
        for name in with_header
            .chain(with_decimal)
            .chain(with_separator)
            .chain(&options.vector)
        {
            ensure!(
                operands.contains(&&name[..]),
                "an option names {}, which is not an operand; use a name from the formula",
                quoted(name)
            );
        }
        let lists = |texts: &'a [String]| {
            Vec::from_iter(texts.iter().map(|text| ColumnList::parse(text, &operands)))
        };
        let mut models = Vec::<ModelFile>::new();
        for file in given.iter().map(|named| named.file()) {
            if is_model(file) && models.iter().all(|model| model.path != file) {
                models.push(ModelFile::read(file)?);
            }
        }
        Ok(Self {
            models,
            chosen: lists(&options.columns),
            dropped: lists(&options.drop),
            ids: Vec::new(),
            given,
            operands,
            options,
            plan,
            limits,
        })
    }

    /// Keeps the columns that `--id` names out of the data.
    pub fn with_ids(mut self, ids: &'a [String]) -> Self {
        self.ids = ids
            .iter()
            .map(|text| ColumnList::parse_one(text, &self.operands))
            .collect();
        self
    }

    /// For each `--id`, the operands that have the column, with its place in each.
    pub fn id_columns(&self, operands: &[Given]) -> Vec<Vec<(usize, usize)>> {
        let in_operand = |list: &ColumnList, index: usize| {
            let given = &operands[index];
            let frame = given
                .source()?
                .frame()
                .filter(|_| list.applies_to(given.name))?;
            Some((
                index,
                *list.find(frame, self.is_only_table()).concat().first()?,
            ))
        };
        let in_all =
            |list| Vec::from_iter((0..operands.len()).filter_map(|index| in_operand(list, index)));
        self.ids.iter().map(in_all).collect()
    }

    /// The names that `--columns` gives to an operand that is declared, or none.
    pub fn declared_names(&self, operand: &str) -> Vec<String> {
        let own = self
            .chosen
            .iter()
            .filter(|list| list.operand == Some(operand));
        own.flat_map(|list| list.names.clone()).collect()
    }

    fn is_only_table(&self) -> bool {
        self.given.len() == 1
    }

    /// Opens the table of a plain operand.
    pub fn plain<'n>(&self, named: &'n Named) -> Result<Given<'n>> {
        self.open(named, None)
    }

    /// Opens the table of an operand that will be encrypted.
    pub fn secret<'n>(&self, named: &'n Named, bad_rows: BadRows) -> Result<Given<'n>> {
        self.open(named, Some(bad_rows))
    }

    fn open<'n>(&self, named: &'n Named, bad_rows: Option<BadRows>) -> Result<Given<'n>> {
        let Named { name, value } = named;
        let others = Vec::from_iter(self.given.iter().filter(|other| other.name != *name));
        let is_for_all = setting_for(Some(name), &self.options.text.header_row)
            .is_some_and(|setting| setting.operand.is_none());
        let request = Request {
            argument: value,
            hints: Hints {
                header_row_is_shared: is_for_all
                    && others
                        .iter()
                        .any(|other| other.file().exists() && is_text(other.file())),
                bad_rows,
                ..hints(Some(name), &self.options.text)
            },
            operands: &self.operands,
            shares_file: others.iter().any(|other| is_same_file(other, named)),
        };
        let mut source = match self.models.iter().find(|model| model.path == named.file()) {
            Some(model) => model.weight(request.wanted())?,
            None => open_source(request, self.limits)?,
        };
        self.select(name, &mut source)
            .with_context(|| value.display().to_string())?;
        self.check_vector(name, &source.shape())?;
        Ok(Given {
            name,
            encrypted: bad_rows.is_some(),
            content: Content::Table(source.into()),
        })
    }

    /// Gives a sheet the columns and the shape that the options and the plan ask for.
    fn select(&self, name: &str, source: &mut Source) -> Result<()> {
        let Some(frame) = source.frame_mut() else {
            return Ok(());
        };
        for list in self
            .dropped
            .iter()
            .chain(&self.ids)
            .filter(|list| list.applies_to(name))
        {
            for place in list.find(frame, self.is_only_table()).concat() {
                frame.drop_column(place);
            }
        }
        choose_columns(frame, name, &self.chosen, self.is_only_table())?;

        let declared = self.plan.and_then(|plan| plan.operand_shape(name));
        if let Some((plan, declared)) = self
            .plan
            .zip(declared)
            .filter(|_| !self.options.by_position)
        {
            pick_by_plan(plan, name, declared, source)?;
        }
        if self.options.vector.iter().any(|vector| vector == name) {
            source.flatten();
        } else if let Some(declared) = declared {
            source.fit(declared);
        }
        Ok(())
    }

    /// Refuses `--vector` for an operand that has another shape all the same.
    pub fn check_vector(&self, name: &str, shape: &[usize]) -> Result<()> {
        ensure!(
            shape.len() == 1 || !self.options.vector.iter().any(|vector| vector == name),
            "`{name}` has the shape {shape:?}, and --vector takes one row or one column of a table; leave it out"
        );
        Ok(())
    }

    /// Refuses a column that an option names and no table has. A server sees only some of a job's tables,
    /// so it lets the others' columns be dropped.
    pub fn check_names(&self, operands: &[Given]) -> Result<()> {
        let has_secret_table = operands
            .iter()
            .any(|given| given.encrypted && given.source().is_some());
        let dropped = if has_secret_table || self.plan.is_none() {
            &self.dropped[..]
        } else {
            &[]
        };
        for (option, lists) in [
            ("--columns", &self.chosen[..]),
            ("--drop", dropped),
            ("--id", &self.ids),
        ] {
            for list in lists {
                list.check_is_used(option, operands, self.is_only_table())?;
            }
        }
        Ok(())
    }
}

/// Picks the columns of a sheet by the plan's names, and its rows too if they have labels.
fn pick_by_plan(plan: &Plan, name: &str, declared: &[usize], source: &mut Source) -> Result<()> {
    const REMEDY: &str = "give it the plan's names, or pass --by-position";
    let Some(frame) = source.frame_mut().filter(|_| !declared.is_empty()) else {
        return Ok(());
    };
    // A vector lies along a single row, or else down a column.
    let is_column = declared.len() == 1 && frame.shape()[0] > 1;
    let header = frame.available_names();
    let wanted = plan.wanted_names(name, declared.len() - 1, &header);
    if let Some(wanted) = wanted.filter(|_| !is_column && !header.is_empty()) {
        frame
            .pick(wanted)
            .map_err(|cause| anyhow!("{}; {REMEDY}", cause.explain("the table", "column")))?;
    }
    let of_rows = if is_column {
        plan.column_names(name)
    } else {
        plan.row_names(name)
    };
    if let Some(wanted) = of_rows
        && let Some(labels) = frame.labels(|labels| overlap(wanted, labels))?
    {
        let rows = places(wanted, &labels)
            .map_err(|cause| anyhow!("{}; {REMEDY}", cause.explain("the table", "row")))?;
        source.pick_rows(rows, &labels, &mut console::note);
    }
    Ok(())
}

/// Opens a table, and tells of the lines in it that are not data.
pub fn open_source(request: Request, limits: Limits) -> Result<Source> {
    let shown = request.argument.display();
    Source::open(request, limits, &mut |note| {
        console::note(format_args!("note: {shown}: {note}"))
    })
}

/// What the options say about the table of this `operand`, or about one that is no operand's.
pub fn hints(operand: Option<&str>, options: &TextOptions) -> Hints {
    Hints {
        operand: operand.map(Into::into),
        header_row: setting_for(operand, &options.header_row).map(|setting| setting.value),
        decimal: setting_for(operand, &options.decimal).map(|setting| setting.value),
        separator: setting_for(operand, &options.separator).map(|setting| setting.value),
        ..Hints::default()
    }
}

/// The last setting that names `operand`, or else the last one for all tables.
fn setting_for<'a, T>(operand: Option<&str>, settings: &'a [Setting<T>]) -> Option<&'a Setting<T>> {
    let last_for = |name| {
        settings
            .iter()
            .rfind(|setting| setting.operand.as_deref() == name)
    };
    last_for(operand).or(last_for(None))
}

/// It compares resolved names, since opening a pipe to compare it would block.
fn is_same_file(one: &Named, other: &Named) -> bool {
    let [one, other] = [one, other].map(|named| named.file().canonicalize().ok());
    one.is_some() && one == other
}
