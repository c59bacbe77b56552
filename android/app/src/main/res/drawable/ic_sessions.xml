<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp"
    android:height="24dp"
    android:viewportWidth="24"
    android:viewportHeight="24">
    <path
        android:pathData="M7,4h10a4,4 0,0 1,4 4v5a4,4 0,0 1,-4 4h-6l-4,4v-4a4,4 0,0 1,-4 -4v-5a4,4 0,0 1,4 -4zM8,8.7h8M8,12.3h5"
        android:strokeColor="#FFFFFF"
        android:strokeLineCap="round"
        android:strokeLineJoin="round"
        android:strokeWidth="2" />
</vector>
