// Added to a test file whose assertions have been given wrong expected values.
function __wrong(value, depth = 0) {
  if (typeof value === "boolean") return !value;
  if (typeof value === "number") return Number.isFinite(value * 3) ? value * 3 + (value < 0 ? -7919 : 7919) : 7919;
  if (typeof value === "string") return value + "~wrong";
  if (typeof value === "bigint") return value + BigInt(7919);
  const base = value && typeof value === "object" && depth < 8 && Object.getPrototypeOf(value);
  const keys = base && (Array.isArray(value) || !Object.getPrototypeOf(base)) ? Object.keys(value) : [];
  if (keys.length === 0) return { wrong: "~wrong" };
  const twin = Array.isArray(value) ? [] : {};
  for (const key of keys) twin[key] = __wrong(value[key], depth + 1);
  return twin;
}
