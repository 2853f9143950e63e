/** A condition that one task raises and another waits for. */
export class Flag {
  isRaised = false;
  #waiters: (() => void)[] = [];

  raise(): void {
    this.isRaised = true;
    for (const wake of this.#waiters.splice(0)) wake();
  }

  lower(): void {
    this.isRaised = false;
  }

  async raised(): Promise<void> {
    if (!this.isRaised) await new Promise<void>((wake) => this.#waiters.push(wake));
  }
}
