from keras_cabsa.src.cli import main

if __name__ == "__main__":
    main()
