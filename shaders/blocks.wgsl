// The layout of chains: blocks of 512, and in a block sixteen words for each site in turn.

const BLOCK_WORDS = 16u;

// Where site 0 of this word of chains is. Each later site is BLOCK_WORDS further on.
fn word_origin(word: u32, sites: u32) -> u32 {
    return word / BLOCK_WORDS * BLOCK_WORDS * sites + word % BLOCK_WORDS;
}
