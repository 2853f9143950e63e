// Certificates for a day, made with the openssl command. Each is `{ crt, key }`, the paths of its two files.
import { execFileSync } from "node:child_process";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"];

export function makeCertificates(folder) {
  const openssl = (...args) => execFileSync("openssl", args, { cwd: folder, encoding: "utf8", stdio: "pipe" });
  // With the system's configuration, the extensions would differ from one machine to the next.
  writeFileSync(join(folder, "openssl.cnf"), "[req]\ndistinguished_name = name\n[name]\n");

  function request(name, commonName, ...args) {
    const key = join(folder, `${name}.key`);
    openssl("req", "-config", "openssl.cnf", ...NEW_KEY, "-keyout", key, "-subj", `/CN=${commonName}`, ...args);
    chmodSync(key, 0o600);
    return { crt: join(folder, `${name}.crt`), key };
  }

  function selfSigned(name, commonName, ...extensions) {
    const added = extensions.flatMap((line) => ["-addext", line]);
    return request(name, commonName, "-x509", "-days", "1", "-out", `${name}.crt`, ...added);
  }

  function signed(issuer, name, commonName, extension) {
    const made = request(name, commonName, "-out", "request.csr");
    const signing = ["-in", "request.csr", "-CA", issuer.crt, "-CAkey", issuer.key, "-CAcreateserial", "-days", "1"];
    if (extension) writeFileSync(join(folder, "extension.cnf"), extension);
    openssl("x509", "-req", ...signing, "-out", made.crt, ...(extension ? ["-extfile", "extension.cnf"] : []));
    return made;
  }

  /** From 3.2 on, OpenSSL makes version 1 only when asked to. Before, it does so when there is no extension. */
  function versionOne(issuer, name, commonName) {
    const version = openssl("version").split(" ")[1];
    const asking = version.localeCompare("3.2", "en", { numeric: true }) >= 0 ? ["-x509v1"] : [];
    const signing = ["-x509", "-CA", issuer.crt, "-CAkey", issuer.key, "-days", "1", ...asking];
    return request(name, commonName, ...signing, "-out", `${name}.crt`);
  }

  const anAuthority = "basicConstraints=critical,CA:TRUE";
  const authority = selfSigned("authority", "The authority", anAuthority);
  const stranger = selfSigned("stranger", "Another authority", anAuthority);
  const forLocalhost = "subjectAltName=DNS:localhost";
  const notAnAuthority = "basicConstraints=CA:FALSE";
  return {
    authority,
    stranger,
    server: signed(authority, "server", "localhost", forLocalhost),
    selfSignedServer: selfSigned("self-signed-server", "localhost", forLocalhost, anAuthority),
    advisedServer: selfSigned("advised-server", "localhost", forLocalhost, notAnAuthority),
    commonNameServer: signed(authority, "common-name-server", "localhost", notAnAuthority),
    versionOneServer: versionOne(authority, "version-one-server", "localhost"),
    client: signed(authority, "client", "by_certificate", notAnAuthority),
    strangeClient: signed(stranger, "strange-client", "by_certificate", notAnAuthority),
    versionOneClient: versionOne(authority, "version-one-client", "by_certificate"),
  };
}
