//! Proving who a caller is: tokens, OpenID Connect and signed links. `queue/access` decides what they may do.

mod access_token;
mod keys;
mod link;
mod oidc;
mod principal;
mod sign_in;

pub use keys::{Keys, Secret, random_hex};
pub use link::{Link, short_expiry};
pub use oidc::{Oidc, OidcSettings};
pub use principal::{Credential, Principal, Reach, Tenant};
pub use sign_in::{DashboardClient, Grant, SignInStart, SignedIn};
