# What "done" means. It lies outside the project, and the agent is told only which requirement fails.
# With a model, `--contract auto` writes such checks from the goal, without sight of the work.
goal: Make slugify() drop punctuation and collapse spaces, so that "Hello,  world!" becomes hello-world
checks:
  - requirement: The goal's own example works
    command: |
      python3 -c 'from slugs import slugify; assert slugify("Hello,  world!") == "hello-world"'
  - requirement: Every kind of punctuation is dropped
    command: |
      python3 -c 'from slugs import slugify; assert slugify("Why? (Part 2: more)") == "why-part-2-more"'
  - requirement: Letters with accents are still kept
    command: |
      python3 -c 'from slugs import slugify; assert slugify("Café menu") == "café-menu"'
    expect: kept
