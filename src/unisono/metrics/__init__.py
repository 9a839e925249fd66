"""BLEU, chrF and TER as sacreBLEU defines them, from per-segment statistics, with significance."""
