scenario_name: smoke
mode: offline
dataset: answers.csv
judge_model: huggingface:HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
embedding_model: huggingface:sentence-transformers/all-MiniLM-L6-v2
metrics: [faithfulness, answer_relevancy, context_precision, context_recall, factual_correctness, semantic_similarity]
output_dir: out/offline
