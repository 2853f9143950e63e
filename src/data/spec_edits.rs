//! Editing a spec, and refusing an edit that its loaded rows cannot follow. The next analysis applies it.

use super::{
    Data,
    edit_merging::Draft,
    model::spec::{Spec, UpdateSpec, cannot_follow, check_options, needs_force},
    store::{Recipe, RowOrigin, SpecRow, Store},
};
use crate::{
    model::arguments::from_part,
    queue::{Caller, prelude::*},
    tabular::{
        self, Converter, Misreading, excerpt,
        model::table::{Column, ColumnEdit, ColumnType},
    },
};

const CANNOT_READ_AGAIN: &str = "The table has rows that cannot be read again from the spec's own file";

impl Data {
    pub async fn update_spec(&self, caller: &Caller, id: SpecId, request: UpdateSpec) -> Result<Spec> {
        let (tenant, spec) = self.find_spec(caller, id, Scope::Write).await?;
        let mut recipe = spec.recipe.clone();
        if let Some(changed) = request.options {
            let mut options: serde_json::Map<_, _> =
                Json::of(&recipe.options).parse().map_err(Error::internal)?;
            options.extend(changed);
            recipe.options = from_part("options", &Json::of(&options))?;
            check_options(&recipe.options)?;
        }
        let file = request.content.is_none().then(|| request.file_id.unwrap_or(recipe.file_id));
        let draft = Draft { spec: &spec, file, options: &recipe.options };
        recipe.edits = draft.edits_with(request.columns.as_deref())?;
        let is_forced = request.force.unwrap_or(false);
        Edit { store: &self.store, spec: &spec, recipe: &recipe, file, is_forced }.check().await?;

        recipe.name = request.name.map_or(recipe.name, |name| name.0);
        recipe.auto_load = request.auto_load.unwrap_or(recipe.auto_load);
        let file_id =
            self.file_of_spec(caller, tenant, &recipe.name, request.file_id, request.content).await?;
        recipe.file_id = file_id.unwrap_or(recipe.file_id);
        if !self.store.edit_spec(tenant, id, spec.revision, &recipe).await? {
            return Err(Error::new(
                Code::SpecChanged,
                "The spec was edited meanwhile. Read it, and try again.",
            ));
        }
        self.await_spec(caller, tenant, id, None).await
    }
}

/// A spec, and the recipe that is to take the place of its own.
struct Edit<'a> {
    store: &'a Store,
    spec: &'a SpecRow,
    recipe: &'a Recipe,
    /// `None` for a text that is not stored yet.
    file: Option<FileId>,
    is_forced: bool,
}

/// A column of the table, with its edit before and after.
#[derive(Clone, Copy)]
struct ColumnChange<'a> {
    stored: &'a Column,
    edited: &'a Column,
    before: &'a ColumnEdit,
    after: &'a ColumnEdit,
}

impl ColumnChange<'_> {
    /// Whether this edit, and no earlier one, puts the column in the table with a number type of the user's choice.
    fn makes_a_number(self) -> bool {
        let earlier = tabular::edited(self.stored, self.before);
        let is_new = earlier.drop || earlier.kind != self.edited.kind;
        self.after.kind.is_some() && self.edited.kind.is_number() && !self.edited.drop && is_new
    }
}

impl Edit<'_> {
    async fn check(&self) -> Result<()> {
        let (old, new) = (&self.spec.recipe, self.recipe);
        if (&old.options, &old.edits) == (&new.options, &new.edits) {
            return Ok(());
        }
        let origin = self.store.origin_of_rows(self.spec).await?;
        if matches!(origin, RowOrigin::NoRows) {
            return Ok(());
        }
        let is_read_again = matches!(origin, RowOrigin::OneFile(load) if Some(load.file_id) == self.file);
        // Settings that come with another file are about that file.
        let must_fit_rows = !is_read_again && !self.is_forced && self.is_same_file();

        let [before, after] =
            [old, new].map(|recipe| tabular::edits_by_column(&self.spec.columns, &recipe.edits));
        for ((stored, before), after) in self.spec.columns.iter().zip(&before).zip(&after) {
            let change = ColumnChange { stored, edited: &tabular::edited(stored, after), before, after };
            if is_read_again {
                self.check_unseen_codes(change)?;
            }
            if stored.drop || change.edited.drop {
                continue;
            }
            self.check_conversion(change, is_read_again).await?;
            self.check_codes(change).await?;
            if must_fit_rows {
                self.check_spelling(change).await?;
            }
        }
        if must_fit_rows { self.check_layout() } else { Ok(()) }
    }

    fn is_same_file(&self) -> bool {
        self.file == Some(self.spec.analyzed().0)
    }

    fn check_layout(&self) -> Result<()> {
        let [analyzed, old, new] = [self.spec.analyzed().1, &self.spec.recipe.options, &self.recipe.options]
            .map(|options| options.completed_by(self.spec.dialect.as_ref()));
        // Neither undoing an edit nor keeping one that was forced needs force.
        match new.change_that_needs_the_file(&old).and(new.change_that_needs_the_file(&analyzed)) {
            Some(option) => Err(needs_force(format!(
                "{CANNOT_READ_AGAIN}, so they would not follow the change of options.{option}."
            ))),
            None => Ok(()),
        }
    }

    async fn check_conversion(&self, change: ColumnChange<'_>, is_read_again: bool) -> Result<()> {
        let ColumnChange { stored, edited, before, after } = change;
        let is_asked = edited.mask != stored.mask || (after.kind.is_some() && edited.kind != stored.kind);
        let is_left_to_analysis = is_read_again && (self.is_forced || !self.foretells_the_file(change));
        if !is_asked || before == after || is_left_to_analysis {
            return Ok(());
        }
        let (options, earlier) = (&self.recipe.options, self.spec.analyzed().1);
        let converter = Converter::new(stored, edited, after, options, earlier, self.is_same_file());
        let Some(mut converter) = converter else { return Ok(()) };
        if is_read_again {
            converter = converter.sure_of_decimal_mark();
        }
        let why = self.store.find_value(self.spec, stored, |value| converter.convert(value).err()).await?;
        why.map_or(Ok(()), |why| Err(cannot_follow(stored, &why)))
    }

    /// Whether a stored value that does not fit the edit shows that its cell in the file does not either.
    fn foretells_the_file(&self, ColumnChange { stored, edited, .. }: ColumnChange) -> bool {
        *self.spec.analyzed().1 == self.recipe.options
            && (stored.date_order, stored.decimal_mark) == (edited.date_order, edited.decimal_mark)
            && (stored.kind == ColumnType::Text || stored.kind == stored.inferred_type)
            && !stored.mask
            && edited.kind != ColumnType::Jsonb
    }

    /// The table cannot tell whether a masked or dropped column has codes in the file.
    fn check_unseen_codes(&self, change: ColumnChange) -> Result<()> {
        let Column { name, mask, drop, inferred_type, .. } = change.stored;
        let is_hidden_text = (*mask || *drop) && *inferred_type == ColumnType::Text;
        if self.is_forced || !change.makes_a_number() || !is_hidden_text {
            return Ok(());
        }
        Err(needs_force(format!(
            "Column {name:?} is text in the file, and may have codes such as 00712, which a number would alter."
        )))
    }

    async fn check_codes(&self, change: ColumnChange<'_>) -> Result<()> {
        let stored = change.stored;
        if self.is_forced || !change.makes_a_number() || stored.kind != ColumnType::Text {
            return Ok(());
        }
        let code =
            self.store.find_value(self.spec, stored, |value| tabular::is_code(value).then(|| excerpt(value)));
        code.await?.map_or(Ok(()), |code| {
            Err(needs_force(format!(
                "Column {:?} has codes such as {code}, which a number would alter.",
                stored.name
            )))
        })
    }

    async fn check_spelling(
        &self,
        ColumnChange { stored, before, after, .. }: ColumnChange<'_>,
    ) -> Result<()> {
        let (old, new) = (&self.spec.recipe.options, &self.recipe.options);
        let [was_order, order] =
            [(before, old), (after, new)].map(|(edit, options)| edit.date_order.or(options.date_order));
        let [was_mark, mark] =
            [(before, old), (after, new)].map(|(edit, options)| edit.decimal_mark.or(options.decimal_mark));
        let order = if order == was_order { stored.date_order } else { order };
        let mark = if mark == was_mark { stored.decimal_mark } else { mark };
        let Some(misreading) = Misreading::of(stored, order, mark) else { return Ok(()) };
        let value = self
            .store
            .find_value(self.spec, stored, |value| misreading.may_affect(value).then(|| excerpt(value)));
        value.await?.map_or(Ok(()), |value| {
            Err(needs_force(format!(
                "{CANNOT_READ_AGAIN}, so values such as {value} in column {:?} would not follow the new {}.",
                stored.name,
                misreading.setting()
            )))
        })
    }
}
