from mnemolog.apps.cli import main

main()
