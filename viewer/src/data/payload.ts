// Unpacks the data that src/formats/page/payload.c puts in the page: a JSON header, a zero byte,
// then named columns of LEB128 numbers; all of it deflated, in base64.

interface StoredColumn {
  readonly count: number;
  readonly offset: number;
}

class Reader {
  constructor(
    private readonly bytes: Uint8Array,
    public offset = 0,
  ) {}

  text(): string {
    const start = this.offset;
    const end = this.bytes.indexOf(0, start);
    if (end < 0) throw new Error("the data is cut short");
    this.offset = end + 1;
    return new TextDecoder().decode(this.bytes.subarray(start, end));
  }

  // Multiplies, because shifts would stop at 32 bits.
  number(): number {
    let byte = this.bytes[this.offset++];
    let value = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = this.bytes[this.offset++];
      value += (byte & 0x7f) * scale;
    }
    return value;
  }
}

export class Payload {
  readonly header: unknown;
  private readonly columns = new Map<string, StoredColumn>();

  constructor(private readonly bytes: Uint8Array) {
    const reader = new Reader(bytes);
    this.header = JSON.parse(reader.text());
    while (reader.offset < bytes.length) {
      const name = reader.text();
      const count = reader.number();
      const size = reader.number();
      this.columns.set(name, { count, offset: reader.offset });
      reader.offset += size;
    }
  }

  indexes(name: string): Int32Array {
    const { count, offset } = this.find(name);
    const reader = new Reader(this.bytes, offset);
    const values = new Int32Array(count);
    for (let i = 0; i < count; i++) values[i] = reader.number();
    return values;
  }

  /** Parts a column that holds records of `count` numbers each. */
  fields(name: string, count: number): Int32Array[] {
    const values = this.indexes(name);
    return Array.from({ length: count }, (_, field) =>
      new Int32Array(values.length / count).map((_zero, record) => values[record * count + field]),
    );
  }

  amounts(name: string): Float64Array {
    const { count, offset } = this.find(name);
    const reader = new Reader(this.bytes, offset);
    const values = new Float64Array(count);
    for (let i = 0; i < count; i++) values[i] = reader.number();
    return values;
  }

  private find(name: string): StoredColumn {
    const column = this.columns.get(name);
    if (!column) throw new Error(`the data has no column "${name}"`);
    return column;
  }
}

export async function unpack(base64: string): Promise<Payload> {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  const [bytes] = await Promise.all([
    new Response(inflater.readable).arrayBuffer(),
    writer.write(packed),
    writer.close(),
  ]);
  return new Payload(new Uint8Array(bytes));
}
