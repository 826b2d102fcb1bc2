from nodesmith.cli.main import run

run()
