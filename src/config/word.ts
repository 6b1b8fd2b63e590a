/** A keyword as it was meant, whatever its case, width, padding or closing full stop. */
export const plainWord = (text: string): string => text.normalize('NFKC').trim().toLowerCase().replace(/\.$/, '');
