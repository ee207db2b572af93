"""python -m seafind_ros.cli"""

from seafind_ros.cli.main import main

main()
