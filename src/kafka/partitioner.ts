/** The partition of a key, as the Collector's Kafka exporter finds it: signed FNV-1a, its remainder made positive. */
export function partitionOf(key: string, partitions: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let i = 0; i < key.length; i++) hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
  return Math.abs(hash % partitions);
}
