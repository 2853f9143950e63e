//! Which loaded values another date order or decimal mark might have read otherwise.

use super::value::Number;
use crate::tabular::model::table::{Column, ColumnType, DateOrder, DecimalMark};

/// A stored value does not tell how its file spelled it, so such values cannot be put right.
#[derive(Clone, Copy)]
pub enum Misreading {
    DayForMonth,
    AnyDate,
    /// As 1.234, which was read as a fraction for lack of a decimal mark.
    Fraction,
    FractionOrThousands,
}

impl Misreading {
    /// `None` if the column's values would have been read alike with this order and this mark.
    pub fn of(stored: &Column, order: Option<DateOrder>, mark: Option<DecimalMark>) -> Option<Self> {
        // Values that were retyped to text had been read before that.
        let is_retyped = stored.kind == ColumnType::Text && !stored.mask;
        let kind = if is_retyped { stored.inferred_type } else { stored.kind };
        if kind.is_time() {
            let orders = [Some(stored.date_order?), order];
            // A zone may have moved the stored time to another day.
            let is_swap = !orders.contains(&Some(DateOrder::Ymd)) && kind != ColumnType::Timestamptz;
            return (orders[0] != orders[1]).then_some(if is_swap {
                Self::DayForMonth
            } else {
                Self::AnyDate
            });
        }
        match (stored.decimal_mark, mark) {
            _ if !kind.is_number() || stored.decimal_mark == mark => None,
            (None, Some(DecimalMark::Point)) => None,
            (None, _) => Some(Self::Fraction),
            (Some(_), _) => Some(Self::FractionOrThousands),
        }
    }

    pub fn setting(self) -> &'static str {
        match self {
            Self::DayForMonth | Self::AnyDate => "date order",
            Self::Fraction | Self::FractionOrThousands => "decimal mark",
        }
    }

    pub fn may_affect(self, stored: &str) -> bool {
        let is_fraction = || Number::read(stored, None).is_some_and(|number| number.ambiguous);
        match self {
            Self::DayForMonth => stored
                .get(5..7)
                .zip(stored.get(8..10))
                .is_some_and(|(month, day)| day <= "12" && day != month),
            Self::AnyDate => true,
            Self::Fraction => is_fraction(),
            Self::FractionOrThousands => {
                is_fraction()
                    || stored.parse::<i64>().is_ok_and(|n| (1000..1_000_000).contains(&n.unsigned_abs()))
            }
        }
    }
}
